package actors

import (
	"fmt"
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// prepared is an XA branch that has promised to commit if asked. It is stored, and the messages
// that it acknowledged stay out of every consumer's reach, through any restart.
type prepared struct {
	txWork
	user   string
	stored bool // its record has been submitted, and nobody is ending it
}

func preparedKey(xid string) []byte { return keys.Named(keys.Of(keys.Prepared), xid) }

var errNoBranch = fmt.Errorf("%w: there is no such XA transaction", ErrNotFound)

// BeginBranch opens an XA branch, or joins the open one with this xid. An xid is any bytes.
// Any connection of the same user may then use it. Until it is prepared, it rolls back
// if the client that opened it closes.
func (c *Client) BeginBranch(xid string) (*Tx, error) {
	fresh, err := c.Begin()
	if err != nil {
		return nil, err
	}
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	tx := g.branches[xid]
	if tx == nil && g.prepared[xid] == nil {
		fresh.xid, g.branches[xid] = xid, fresh
		return fresh, nil
	}
	if fresh.ended = true; tx == nil || tx.owner.login.User != c.login.User {
		return nil, fmt.Errorf("the XA transaction is %w", ErrInUse)
	}
	return tx, nil
}

// Branch returns the open XA branch with this xid, or nil. Tx.Commit commits it in one phase.
func (c *Client) Branch(xid string) *Tx {
	c.group.mu.Lock()
	defer c.group.mu.Unlock()
	if tx := c.group.branches[xid]; tx != nil && tx.owner.login.User == c.login.User {
		return tx
	}
	return nil
}

// PrepareBranch stores an open branch. With readOnly it had no work, and is over.
// After an error it has been rolled back.
func (c *Client) PrepareBranch(xid string, done func(readOnly bool, err error)) {
	g, work := c.group, txWork{err: errNoBranch}
	if tx := c.Branch(xid); tx != nil {
		if gathered, ok := tx.end(); ok {
			work = gathered
		}
	} else if slices.Contains(c.PreparedBranches(), xid) {
		c.enqueue(send{done: func(err error) { done(false, err) }, sendExtras: &sendExtras{also: func(ch *change) { ch.leans = true }}})
		return
	}
	if work.err == nil && len(work.sends)+len(work.acks) == 0 {
		c.enqueue(send{done: func(err error) { done(true, err) }})
		return
	}
	p := &prepared{txWork: work, user: c.login.User, stored: true}
	c.enqueue(send{err: work.err, done: func(err error) { done(false, err) }, sendExtras: &sendExtras{
		promised: work.sends,
		acks:     work.acks,
		also: func(ch *change) {
			for _, s := range p.sends {
				ch.expectAt(s.msg.To)
			}
			g.prepared[xid] = p
			g.diskBytes += p.bytes
			ch.batch.Put(preparedKey(xid), p.append(nil, xid))
		},
		otherwise: func(*change) { g.endWork(work, false, nil) },
	}})
}

// PreparedBranches lists the xids that the client's user has prepared and not ended.
func (c *Client) PreparedBranches() []string {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.prepared)), func(xid string) bool { return !g.prepared[xid].endableBy(c) })
}

func (p *prepared) endableBy(c *Client) bool {
	return p != nil && p.stored && (p.user == "" || p.user == c.login.User)
}

// CommitBranch commits a prepared branch. No limit can refuse it.
func (c *Client) CommitBranch(xid string, done func(error)) { c.endBranch(xid, true, done) }

// RollbackBranch rolls back a branch, prepared or not.
func (c *Client) RollbackBranch(xid string, done func(error)) {
	if tx := c.Branch(xid); tx != nil {
		if work, ok := tx.end(); ok {
			c.group.endWork(work, false, c)
			c.enqueue(send{done: done})
			return
		}
	}
	c.endBranch(xid, false, done)
}

func (c *Client) endBranch(xid string, commit bool, done func(error)) {
	g := c.group
	g.mu.Lock()
	p := g.prepared[xid]
	found := p.endableBy(c)
	if found {
		p.stored = false
	}
	g.mu.Unlock()
	if !found {
		c.enqueue(send{err: errNoBranch, done: done})
		return
	}
	var work txWork
	if commit {
		work.sends = p.sends
	}
	c.enqueueWork(work, true, done, &sendExtras{also: func(ch *change) {
		delete(g.prepared, xid)
		g.diskBytes -= p.bytes
		ch.batch.Delete(preparedKey(xid))
		for _, ack := range p.acks {
			if ack.consumer == nil {
				delete(ack.box.pinned, ack.slot.Pos)
			}
		}
		if commit {
			ch.commitAcks(p.txWork)
		} else {
			ch.afterSubmit = append(ch.afterSubmit, func() { g.endWork(p.txWork, false, nil) })
		}
	}})
}

func (p *prepared) append(b []byte, xid string) []byte {
	b = pack.Uint(pack.Text(pack.Text(append(b, recordVersion), xid), p.user), uint64(len(p.sends)))
	for _, s := range p.sends {
		b = s.msg.Append(b)
	}
	stored := slices.DeleteFunc(slices.Clone(p.acks), func(ack txAck) bool { return ack.box == nil || ack.slot.Volatile })
	b = pack.Uint(b, uint64(len(stored)))
	for _, ack := range stored {
		b = appendSlot(pack.Uint(b, ack.box.id), ack.slot)
	}
	return b
}

func (g *Group) loadPrepared(r *pack.Reader) {
	xid := r.Text()
	p := &prepared{user: r.Text(), stored: true}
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
	g.prepared[xid] = p
	g.diskBytes += p.bytes
	g.stagedBytes.Add(p.bytes)
}
