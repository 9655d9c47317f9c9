package replicated

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/commit"
)

// A round of batches is proposed as one entry, or as several in a row if it is large. It takes effect with its last.
// An entry's first byte says which it is. emptyEntry and membershipEntry occur only on disk.
const (
	emptyEntry      = 0 // such as a leader's first
	lastOfRound     = 1
	partOfRound     = 2
	membershipEntry = 3
	handoverEntry   = 4 // the number of a move in which the shard has done its part

	entryBytes = 1 << 20
)

// appendRound encodes a round behind one byte, which is for entriesOf. The batches of one group's turn become one.
func appendRound(b []byte, round []commit.Write) []byte {
	b = append(b, lastOfRound)
	for len(round) > 0 {
		turn, count := 0, 0
		for ; turn < len(round) && round[turn].Group == round[0].Group; turn++ {
			count += len(round[turn].Batch)
		}
		b = appendUints(b, uint64(round[0].Group), uint64(count))
		for _, w := range round[:turn] {
			b = appendEntries(b, w.Batch)
		}
		round = round[turn:]
	}
	return b
}

func appendEntries(b []byte, entries []persistence.Entry) []byte {
	for i := range entries {
		b = pack.Text(pack.Text(b, entries[i].Key), entries[i].Value)
	}
	return b
}

// entriesOf cuts an encoded round into entries.
func entriesOf(round []byte, maxBytes int) (entries []*pb.Entry) {
	if len(round) <= maxBytes {
		return []*pb.Entry{{Data: round}}
	}
	for piece := range slices.Chunk(round[1:], maxBytes) {
		entries = append(entries, &pb.Entry{Data: append([]byte{partOfRound}, piece...)})
	}
	entries[len(entries)-1].Data[0] = lastOfRound
	return entries
}

// assembler joins the entries of a round.
type assembler struct{ parts [][]byte }

// add takes the log's next entry, and returns the round that it completes, or nil.
func (a *assembler) add(e *pb.Entry) (round []byte) {
	data := e.GetData()
	switch {
	case e.GetType() != pb.EntryNormal || len(data) == 0 || data[0] == handoverEntry:
		// The rest of a round that was begun has been lost with its leader.
	case data[0] == partOfRound:
		a.parts = append(a.parts, data[1:])
		return nil
	case a.parts == nil:
		round = data[1:]
	default:
		round = slices.Concat(append(a.parts, data[1:])...)
	}
	a.parts = nil
	return round
}

// handoverOf returns the move that an entry is the handover of, or 0.
func handoverOf(e *pb.Entry) uint64 {
	if data := e.GetData(); e.GetType() == pb.EntryNormal && len(data) > 0 && data[0] == handoverEntry {
		return pack.NewReader(data[1:]).Uint()
	}
	return 0
}

// midRound reports whether the last entry left a round unfinished.
func (a *assembler) midRound() bool { return a.parts != nil }

// decodeRound returns writes that refer to the round's bytes.
func decodeRound(round []byte) (writes []commit.Write, err error) {
	r := pack.NewReader(round)
	for r.More() {
		writes = append(writes, commit.Write{Group: readGroup(r), Batch: readEntries(r)})
	}
	return writes, r.Err()
}

func readGroup(r *pack.Reader) persistence.GroupID {
	group := persistence.GroupID(min(r.Uint(), uint64(nodeGroup)))
	if private(group) {
		r.Fail()
	}
	return group
}

func readEntries(r *pack.Reader) persistence.Batch {
	entries := make(persistence.Batch, r.Count())
	for i := range entries {
		if entries[i] = (persistence.Entry{Key: r.Bytes(), Value: r.Bytes()}); len(entries[i].Key) > persistence.MaxKeyBytes {
			r.Fail()
		}
	}
	return entries
}
