package state

import (
	"actormq/actors/internal/memory"
)

// finish reports a batch's outcome to its producer; err is the store's.
func (b *Batch) finish(err error) {
	from := b.From
	if err != nil {
		b.failed = true
		for i := range b.sends {
			b.sends[i].Err = err
		}
	}
	from.group.Memory.Add(memory.Inbound, -b.bytes)
	switch e := from.endpoint; {
	case e == nil:
		b.Answer(func() bool { return true }, func(*Send) {})
	case b.replies || b.failed:
		e.Mailbox.Send(b) // it stays pending until the connection has answered
	default:
		if from.pendingBytes.Add(-b.bytes); from.Watched.Load() {
			e.Mailbox.Send(&Nudge{})
		}
		b.recycle()
	}
}

// Synced reports whether a finished batch shows that what it SyncWatermark is on disk.
func (b *Batch) Synced() bool { return b.replies && !b.failed }

// Answer calls the Done of a finished batch's sends, for as long as someone is listening. refused first sees each that has an error.
func (b *Batch) Answer(listening func() bool, refused func(*Send)) {
	defer b.From.pendingBytes.Add(-b.bytes) // even if a callback panics, or the connection could never leave
	for i := range b.sends {
		if s := &b.sends[i]; s.Done != nil && (!s.OnlyErrors || s.Err != nil) && listening() {
			if s.Err != nil {
				refused(s)
			}
			s.Done(s.Err)
		}
	}
}

// Endpoint is the connection whose batch it is, or nil.
func (b *Batch) Endpoint() *Endpoint { return b.From.endpoint }

// Lose gives up a batch whose state is unknown, and closes its connection.
func (b *Batch) Lose() {
	if e := b.Endpoint(); e != nil {
		e.Mailbox.Send(&BatchLost{Endpoint: e})
	} else if next := b.From.nextInLine(); next != nil {
		b.From.group.Host.Go(next.Forward)
	}
}
