package replicated

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/internal/base/pack"
	"actormq/internal/base/printable"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated/layout"
	"actormq/persistence/storetest"
)

// FuzzFrame holds that a frame is refused, or means the same once it is written again, and that none ends the node that gets it.
func FuzzFrame(f *testing.F) {
	entry := &pb.Entry{Index: new(uint64(3)), Term: new(uint64(9)), Data: appendRound(nil, []commit.Write{{Group: 1, Batch: storetest.Batch("k=v")}})}
	for _, c := range []content{
		&report{About: About{"1.0", 2, "east"}, nonce: 7, news: someMembership(), room: -1, replicas: []replicaReport{{id: 1, leads: true}}},
		&raftMessage{addressed{1}, 2, &pb.Message{Type: pb.MsgApp.Enum(), Term: new(uint64(9)), Index: new(uint64(2)), LogTerm: new(uint64(2)), Commit: new(uint64(3)), Entries: []*pb.Entry{entry}}},
		&raftMessage{addressed{1}, 0, &pb.Message{Type: pb.MsgAppResp.Enum(), Term: new(uint64(2)), Index: new(uint64(99))}},
		&ask{addressed{1}, 1, 0, 2, 1, []byte("k"), 0, false},
		&ask{addressed{1}, 1, 0, 2, 1, nil, 3, true},
		&part{addressed{1}, 1, true, []byte("bytes")},
	} {
		f.Add(appendFrame(nil, 1, c))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		cluster, content, err := decodeFrame(frame)
		if err != nil {
			return
		}
		written := appendFrame(nil, cluster, content)
		if _, again, err := decodeFrame(written); err != nil || !bytes.Equal(appendFrame(nil, cluster, again), written) {
			t.Fatalf("%x is written as %x: %v", frame, written, err)
		}
		c := newCluster(t, 1)
		defer c.logs.TakeAll() // a replica may fail, and is loaded again
		from, to := c.nodes[1], c.nodes[0]
		if m, ok := content.(*raftMessage); ok {
			m.From, m.To = new(from.replica().record.id), new(to.replica().record.id)
		}
		c.send(from, to, appendFrame(nil, to.store.Cluster(), content))
		c.host.Run(3 * Tick)
		if len(to.store.Status().Shards) != 2 {
			t.Fatal("the node has lost its cluster")
		}
	})
}

// FuzzStored holds that a round, a page and a replica's record are each refused, or read back as they are written.
func FuzzStored(f *testing.F) {
	at := progress{position{5, 2}, []uint64{1, 2}, []uint64{3}, 7}
	f.Add(appendRound(nil, []commit.Write{{Group: 1, Batch: storetest.Batch("k=v", "gone")}, {Group: 2, Batch: storetest.Batch("l=w")}})[1:])
	f.Add((&page{rounds: [][]byte{{1}}, cursor: at, groups: []persistence.GroupID{1}, hasRecords: true, records: storetest.Batch("a=1", "b=2")}).encode())
	f.Add((&replicaRecord{id: 1, term: 2, settled: at, unsound: true}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if writes, err := decodeRound(data); err == nil {
			written := appendRound(nil, writes)
			if again, err := decodeRound(written[1:]); err != nil || !bytes.Equal(appendRound(nil, again), written) {
				t.Fatalf("the round %x: %v", data, err)
			}
		}
		if p, err := decodePage(data); err == nil {
			if again, err := decodePage(p.encode()); err != nil || !reflect.DeepEqual(p, again) {
				t.Fatalf("the page %x: %v", data, err)
			}
		}
		var record, again replicaRecord
		fields := pack.NewReader(data)
		if record.read(fields); fields.Err() == nil {
			if again.read(pack.NewReader(record.encode())); !reflect.DeepEqual(record, again) {
				t.Fatalf("the record %x", data)
			}
		}
	})
}

func someMembership() *membership {
	l := layout.New([]layout.Node{{Name: "n0"}, {Name: "n1"}, {Name: "n2"}}, 1, 3, 0, "")
	l.Version, l.Move = 9, layout.Move{Number: 9, Group: 1, From: 1, To: 2}
	return &membership{identity{Cluster: 1, FirstHomes: [][]string{l.Shards[0].Homes, l.Shards[1].Homes}}, l}
}

// FuzzIntroduction holds that none ends the node that gets it, even if it takes the layout for its cluster's, and that a refusal is one line.
func FuzzIntroduction(f *testing.F) {
	for _, i := range []introduction{{Number: 2, Membership: *someMembership()}, {Peers: []string{"n0", "n1\n"}}} {
		text, _ := json.Marshal(i)
		f.Add(text)
	}
	f.Add([]byte(`{"membership": {"layout": {"version": 5, "nodes": [{}]}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		c := newCluster(t, 1)
		defer c.logs.TakeAll() // a replica may fail, and is loaded again
		store := c.nodes[0].store
		text = bytes.Replace(text, []byte(`"cluster":1,`), fmt.Appendf(nil, `"cluster":%d,`, store.Cluster()), 1)
		if err := store.Meet("n1", text); err != nil && printable.Line(err.Error()) != err.Error() {
			t.Fatalf("the refusal is %q", err)
		}
		c.host.Run(time.Second)
	})
}
