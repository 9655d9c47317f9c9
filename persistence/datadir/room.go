package datadir

import (
	"fmt"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// room answers RoomFor from the guard's last look at the disk.
func (g *guard) room(bytes, queuedBytes int64) error {
	v := g.verdict.Load()
	switch {
	case bytes < 0:
		return g.overdraft(v, -bytes, queuedBytes)
	// Small batches may pass the limit by a journal file, so that the alarm rings when they are kept out.
	case v.stats.Alarm == AlarmFull || bytes < commit.LargeBytes && bytes+queuedBytes > v.roomBytes+g.sizes.journalBytes:
		return v.refusal
	case bytes < commit.LargeBytes:
		return nil
	}
	room := v.roomBytes - queuedBytes
	if g.outgrowsJournal(bytes) {
		room = min(room, v.spareBytes/2-queuedBytes-g.journaled())
	}
	if bytes > room {
		return fmt.Errorf("%w: a write of %s does not fit, since there is room for %s", persistence.ErrFull, inUnits(bytes), inUnits(room))
	}
	return nil
}

// overdraft counts from the most that ordinary batches can pass a limit by: what the journal
// holds and what is queued when the alarm rings.
func (g *guard) overdraft(v *verdict, bytes, queuedBytes int64) error {
	safe, over := queuedBytes+g.journaled() < v.spareBytes, queuedBytes-v.roomBytes-g.sizes.pendingBytes()
	if g.room(0, queuedBytes) == nil || safe && over < bytes {
		return nil
	}
	return v.refusal
}

// outgrowsJournal reports whether a batch makes a journal file grow, and so is on the disk twice for a while.
func (g *guard) outgrowsJournal(bytes int64) bool { return bytes > g.sizes.journalBytes*7/8 }

// admit refuses a batch that would end the store. It asks less than room does, by the store's
// margin, so that a batch for which there was room a moment ago gets in.
func (g *guard) admit(bytes, queuedBytes int64) error {
	free := g.verdict.Load().stats.FreeBytes
	if g.outgrowsJournal(bytes) && 2*bytes+queuedBytes > free {
		return fmt.Errorf("%w: a write of %s does not fit in the %s that are free", persistence.ErrFull, inUnits(bytes), inUnits(free))
	}
	return nil
}
