package faultdisk

import (
	"bytes"
	"fmt"

	"actormq/persistence"
	"actormq/persistence/damage"
)

// FlipAnyBit changes one bit of one of the journal's files, and says which.
func (d *Disk) FlipAnyBit() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.files[d.random.IntN(len(d.files))]
	return d.flipWithin(c, span{0, len(c.seen)})
}

// FlipLastSyncedBit changes one bit of the last write that was synced, which then looks as if a power cut had torn it.
func (d *Disk) FlipLastSyncedBit() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	c, s := d.lastSynced.content, d.lastSynced.span
	s.start, s.end = min(s.start, len(c.seen)-1), min(s.end, len(c.seen))
	s.end = s.start + max(len(bytes.TrimRight(c.seen[s.start:s.end], "\x00")), 1) // a bit of its padding would not matter
	return d.flipWithin(c, s) + ", the last that was synced"
}

func (d *Disk) flipWithin(c *content, s span) string {
	at := s.start + d.random.IntN(s.end-s.start)
	c.seen[at] ^= 1 << d.random.IntN(8)
	c.keep(at, at+1)
	return fmt.Sprintf("to byte %d of %s", at, c.name)
}

// Record names one that a checkpoint has stored.
type Record struct {
	Group persistence.GroupID
	Key   []byte
}

func (r Record) String() string { return damage.Record(r.Group, r.Key) }

// DamageAnyRecord makes one unreadable, if checkpoints have stored any. It chooses a group first.
func (d *Disk) DamageAnyRecord() (_ Record, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	groups, _ := d.state.Groups() // a state in memory cannot fail
	if len(groups) == 0 {
		return Record{}, false
	}
	group := groups[d.random.IntN(len(groups))]
	entries, _ := d.state.Scan(group, persistence.Range{PastDamage: true})
	key := entries[d.random.IntN(len(entries))].Key
	return Record{group, key}, d.state.Damage(group, key)
}

// Readable reports whether a record is sound or gone.
func (d *Disk) Readable(r Record) bool {
	_, err := d.state.Get(r.Group, r.Key)
	return err == nil
}
