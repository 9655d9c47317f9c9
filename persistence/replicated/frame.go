package replicated

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// A frame is its kind, the cluster's number and its content. None is larger than about twice entryBytes.
const (
	reportFrame = 'R'
	raftFrame   = 'M'
	askFrame    = 'A'
	partFrame   = 'P'

	frameHeaderBytes = 9
)

type content interface {
	kind() byte
	appendTo(b []byte) []byte
}

// forShard is content for one replica.
type forShard interface {
	content
	shard() Shard
}

type addressed struct{ to Shard }

func (a addressed) shard() Shard { return a.to }

func readAddressed(r *pack.Reader) addressed {
	return addressed{Shard(min(r.Uint(), layout.MaxShards+1))}
}

func appendFrame(b []byte, cluster uint64, c content) []byte {
	return c.appendTo(binary.BigEndian.AppendUint64(append(b, c.kind()), cluster))
}

// decodeFrame keeps nothing of the frame.
func decodeFrame(frame []byte) (cluster uint64, c content, err error) {
	if len(frame) < frameHeaderBytes {
		return 0, nil, pack.ErrMalformed
	}
	r := pack.NewReader(frame[frameHeaderBytes:])
	switch frame[0] {
	case reportFrame:
		c = readReport(r)
	case raftFrame:
		c = readRaftMessage(r)
	case askFrame:
		c = readAsk(r)
	case partFrame:
		c = readPart(r)
	default:
		return 0, nil, fmt.Errorf("its kind, %d, is unknown", frame[0])
	}
	return binary.BigEndian.Uint64(frame[1:]), c, r.Err()
}

func (*report) kind() byte { return reportFrame }

func (c *report) appendTo(b []byte) []byte {
	var news []byte
	if c.news != nil {
		news, _ = json.Marshal(c.news) // numbers and strings always encode
	}
	b = pack.Text(pack.Text(pack.Text(append(b, pack.Flags(c.hasData), byte(c.standing)), c.Version), c.Zone), c.address)
	b = pack.Int(pack.Text(appendUints(b, uint64(c.Format), c.nonce, c.layout), news), c.room)
	b = pack.Uint(pack.Int(b, c.overdrawn), uint64(len(c.replicas)))
	for _, r := range c.replicas {
		b = appendUints(b, r.id, r.term, r.last.index, r.last.term, r.commit, r.applied, r.match, r.placed, r.handover, r.cleared, r.copied)
		b = append(b, pack.Flags(r.leads, r.voter, r.unsound, r.doubt, r.pulling, r.uncounted))
	}
	return b
}

func readReport(r *pack.Reader) *report {
	c := new(report)
	r.Flags(&c.hasData)
	c.standing, c.Version, c.Zone, c.address, c.Format = Standing(r.Byte()), r.Text(), r.Text(), r.Text(), int(min(r.Uint(), math.MaxInt32))
	readUints(r, &c.nonce, &c.layout)
	if news := r.Bytes(); news != nil {
		c.news = new(membership)
		if json.Unmarshal(news, c.news) != nil || !c.news.sound() {
			r.Fail()
		}
	}
	c.room, c.overdrawn = r.Int(), r.Int()
	c.replicas = make([]replicaReport, min(r.Count(), 1+layout.MaxShards))
	for i := range c.replicas {
		x := &c.replicas[i]
		readUints(r, &x.id, &x.term, &x.last.index, &x.last.term, &x.commit, &x.applied, &x.match, &x.placed, &x.handover, &x.cleared, &x.copied)
		r.Flags(&x.leads, &x.voter, &x.unsound, &x.doubt, &x.pulling, &x.uncounted)
	}
	return c
}

// raftMessage is one of Raft's own.
type raftMessage struct {
	addressed
	// floor is, from a leader, how much of the log every replica has.
	floor uint64
	*pb.Message
}

func (*raftMessage) kind() byte { return raftFrame }

func (c *raftMessage) appendTo(b []byte) []byte {
	b = appendUints(b, uint64(c.to), c.floor, uint64(proto.Size(c.Message)))
	b, _ = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(b, c.Message) // it has no required field, and no text
	return b
}

func readRaftMessage(r *pack.Reader) *raftMessage {
	c := &raftMessage{addressed: readAddressed(r), floor: r.Uint(), Message: new(pb.Message)}
	if proto.Unmarshal(r.Bytes(), c.Message) != nil || !wellFormed(c.Message) {
		r.Fail()
	}
	return c
}

// wellFormed passes only what one node has reason to send to another. A proposal is never among that.
func wellFormed(m *pb.Message) bool {
	switch m.GetType() {
	case pb.MsgApp:
		for i, e := range m.GetEntries() {
			if e.GetIndex() != m.GetIndex()+1+uint64(i) || e.GetTerm() > m.GetTerm() {
				return false
			}
		}
		return m.GetTerm() != 0
	case pb.MsgReadIndex, pb.MsgReadIndexResp:
		return len(m.GetEntries()) == 1
	case pb.MsgHeartbeat, pb.MsgHeartbeatResp:
		return m.GetTerm() != 0 && (len(m.GetContext()) == 0 || len(m.GetContext()) == 8)
	case pb.MsgAppResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgSnap, pb.MsgTimeoutNow:
		return m.GetTerm() != 0
	default:
		return false
	}
}

// ask is a replica's request for a page of a snapshot or, with an offset, for more of that page.
type ask struct {
	addressed
	id, offset uint64
	// cursor is the entry that the copy has reached, or 0 to ask where it starts.
	cursor uint64
	group  persistence.GroupID
	from   []byte
	// move is the number of the one that another shard's leader asks for, or 0. With release, it has every record once.
	move    uint64
	release bool
}

func (*ask) kind() byte { return askFrame }

func (c *ask) appendTo(b []byte) []byte {
	b = pack.Text(appendUints(b, uint64(c.to), c.id, c.offset, c.cursor, uint64(c.group)), c.from)
	return append(pack.Uint(b, c.move), pack.Flags(c.release))
}

func readAsk(r *pack.Reader) *ask {
	c := &ask{readAddressed(r), r.Uint(), r.Uint(), r.Uint(), persistence.GroupID(r.Uint()), append([]byte(nil), r.Bytes()...), r.Uint(), false}
	r.Flags(&c.release)
	return c
}

// part answers an ask with a piece of an encoded page. With no bytes, it refuses.
type part struct {
	addressed
	id    uint64
	last  bool
	bytes []byte
}

func (*part) kind() byte { return partFrame }

func (c *part) appendTo(b []byte) []byte {
	return pack.Text(append(appendUints(b, uint64(c.to), c.id), pack.Flags(c.last)), c.bytes)
}

func readPart(r *pack.Reader) *part {
	c := &part{addressed: readAddressed(r), id: r.Uint()}
	r.Flags(&c.last)
	c.bytes = append([]byte(nil), r.Bytes()...)
	return c
}

func appendUints(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = pack.Uint(b, n)
	}
	return b
}

func readUints(r *pack.Reader, numbers ...*uint64) {
	for _, n := range numbers {
		*n = r.Uint()
	}
}
