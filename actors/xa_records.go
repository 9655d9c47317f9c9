package actors

import (
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// maxSeenXids bounds what a group remembers of branches: a record for each, and one for each of its producers.
const maxSeenXids = 131_072

// outcome is what is remembered of an xid. The values are stored.
type outcome uint64

const (
	// unrepeatable is a branch that may have had acknowledgements, or work from several connections. If it is
	// begun again, it was cut off, and a replay of one connection's sends would commit only a part of it.
	unrepeatable outcome = 1 + iota
	rolledBack
	committed
)

func xidFingerprint(xid, origin string) fingerprint {
	return fingerprintOf(message.Destination{Name: xid}, origin)
}

func (g *Group) outcomeOf(xid string) outcome {
	return outcome(g.seenXids.number(xidFingerprint(xid, "")))
}

func (c *change) noteOutcome(xid string, was outcome) {
	c.group.seenXids.note(c, keys.SeenXid, maxSeenXids, xidFingerprint(xid, ""), uint64(was))
}

func (c *change) clearMark(xid string) {
	if c.group.outcomeOf(xid) == unrepeatable {
		c.group.seenXids.forget(c, keys.SeenXid, xidFingerprint(xid, ""))
	}
}

// noteSends remembers how far each producer got in a branch. That tells a replay from a new use of the same xid.
func (c *change) noteSends(xid string, sequences map[string]uint64) {
	for _, origin := range slices.Sorted(maps.Keys(sequences)) {
		c.group.seenXids.note(c, keys.SeenXid, maxSeenXids, xidFingerprint(xid, origin), sequences[origin])
	}
}

// hasSend reports whether a send is one that the branch with this xid has already stored.
func (g *Group) hasSend(xid string, request *Send) (has bool) {
	g.view(func() {
		has = request.Origin != "" && g.seenXids.has(xidFingerprint(xid, request.Origin), request.Sequence)
	})
	return has
}

func preparedKey(xid string) []byte { return keys.Named(keys.Of(keys.Prepared), xid) }

func (b *branch) append(record []byte) []byte {
	record = pack.Uint(pack.Text(pack.Text(append(record, recordVersion), b.xid), b.user), uint64(len(b.sends)))
	for _, s := range b.sends {
		record = s.msg.Append(record)
	}
	stored := slices.DeleteFunc(slices.Clone(b.acks), func(ack txAck) bool { return ack.box == nil || ack.slot.Volatile })
	record = pack.Uint(record, uint64(len(stored)))
	for _, ack := range stored {
		record = appendSlot(pack.Uint(record, ack.box.id), ack.slot)
	}
	return record
}

func (g *Group) loadPrepared(r *pack.Reader) {
	p := &branch{xid: r.Text(), user: r.Text(), state: branchPrepared}
	for count := r.Count(); count > 0 && r.Err() == nil; count-- {
		s := send{msg: message.Read(r)}
		if plan, _ := scheduleOf(s.msg, g.now()); plan != nil { // it was checked when it was sent
			s.extras().schedule = plan
		}
		p.sends, p.bytes = append(p.sends, s), p.bytes+s.bytes()
	}
	for range r.Count() {
		if b, slot := g.boxes[r.Uint()], readSlot(r); b != nil {
			if b.pinned == nil {
				b.pinned = make(map[backlog.Position]bool)
			}
			b.pinned[slot.Pos], p.acks = true, append(p.acks, txAck{box: b, slot: slot})
		}
	}
	g.branches[p.xid] = p
	g.memory.add(staged, p.bytes)
}
