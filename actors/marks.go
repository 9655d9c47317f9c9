package actors

import (
	"cmp"
	"encoding/binary"
	"slices"

	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Mark is a number that a stored session remembers, for a QoS 2 handshake. It is never 0.
type Mark uint32

// SetMark stores a mark in the client's session, if that is a stored one. It is written in
// one batch with the acknowledgements made since the last flush.
func (c *Client) SetMark(mark Mark) {
	c.writes = append(c.writes, func(ch *change) { c.writeMark(ch, mark, true) })
}

// ClearMark undoes SetMark, or a Send's Mark once that send is done.
func (c *Client) ClearMark(mark Mark) {
	c.writes = append(c.writes, func(ch *change) { c.writeMark(ch, mark, false) })
}

func (c *Client) writeMark(ch *change, mark Mark, set bool) {
	if c.login.Session == nil || c.session.box == nil {
		return
	}
	key := binary.BigEndian.AppendUint32(keys.Of(keys.Mark, c.session.box.id), uint32(mark))
	if set {
		// The value orders the marks.
		ch.batch.Put(key, pack.Uint(pack.Int([]byte{recordVersion}, ch.now), c.producer.serial.Add(1)))
	} else {
		ch.batch.Delete(key)
	}
}

// readMarks blocks on the disk.
func (g *Group) readMarks(b *box) ([]Mark, error) {
	records, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Mark, b.id)})
	slices.SortFunc(records, func(a, b persistence.Entry) int {
		first, second := newRecordReader(a.Value), newRecordReader(b.Value)
		return cmp.Or(cmp.Compare(first.Int(), second.Int()), cmp.Compare(first.Uint(), second.Uint()))
	})
	marks := make([]Mark, len(records))
	for i, record := range records {
		marks[i] = Mark(binary.BigEndian.Uint32(record.Key[len(record.Key)-4:]))
	}
	return marks, err
}
