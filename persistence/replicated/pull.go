package replicated

import (
	"bytes"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/commit"
)

const (
	// A replica takes entries for a while after a pull has failed, in case the leader needs it to.
	pullRetryTicks = silenceTicks
	fullRetryTicks = 10 * silenceTicks
)

// pull is a replica's copying of the leader's records over its own, which needs no room for a second copy. It is how
// one catches up from beyond the log, and how it mends damage. Meanwhile it takes no entries, and keeps its log and
// its vote. If the pull is cut short, its records are only ahead of the log.
type pull struct {
	fetch
	begun  bool
	copied uint64 // bytes

	cursor  progress
	groups  []persistence.GroupID // those still to be copied
	from    []byte                // in the first of them
	skipped bool                  // some records found no room
}

// foundDamage has the replica hand over if it leads, and then pull.
func (r *replica) foundDamage(cause error) {
	if r.loaded && !r.held() {
		r.save(nil, nil) // its own record is all that it has
	} else if r.loaded && !r.record.unsound {
		r.reach(rare.DamageFound)
		r.logger.Error("this node's records are damaged; it copies them from the others", zap.Error(cause))
		r.record.unsound = true
		r.save(nil, nil)
	}
}

func (r *replica) tickPull() {
	p, source := r.pull, r.store.peerOf(r.leader)
	switch {
	case p == nil && r.pullWait > 0:
		r.pullWait--
	case p == nil && source != nil && (r.record.unsound || r.store.room.exhausted && r.othersHaveRoom()):
		r.beginPull(source)
	case p == nil:
	case !p.begun:
		r.resumePull()
	case p.asked != nil && p.overdue():
		r.abandonPull("the leader did not answer")
	}
}

func (r *replica) beginPull(source *peer) {
	r.reach(rare.PullBegun)
	r.pull = &pull{fetch: fetch{source: source}}
	r.resumePull()
}

// resumePull makes the first request, once no entry is left that would be applied over the copy.
func (r *replica) resumePull() {
	if p := r.pull; p != nil && !p.begun && r.settled() {
		p.begun = true
		r.askNext()
	}
}

func (r *replica) abandonPull(why string) {
	r.reach(rare.PullAbandoned)
	r.logger.Debug("a copy was cut short, and is tried again", zap.String("cause", why))
	r.pull, r.pullWait = nil, pullRetryTicks
}

// during returns work that is skipped if this pull has ended by then.
func (r *replica) during(p *pull, work func()) func() {
	return func() {
		if r.pull == p {
			work()
		}
	}
}

func (r *replica) askNext() {
	p := r.pull
	a := &ask{addressed: addressed{r.shard}, cursor: p.cursor.index, from: p.from}
	if len(p.groups) > 0 {
		a.group = p.groups[0]
	}
	r.store.request(&p.fetch, a)
}

func (r *replica) takePage(p *pull, from *peer, c *part) {
	p.copied += uint64(len(c.bytes))
	switch page, err := r.store.assemble(&p.fetch, from, c); {
	case err != nil:
		r.abandonPull(err.Error())
	case page == nil:
	case page.cursor.index < r.applied.index:
		r.abandonPull("the leader has yet to apply what this node has")
	case p.cursor.index == 0:
		r.beginCopy(page)
	default:
		r.copyPage(page)
	}
}

// beginCopy adds the groups that only this replica has, and stores that its records are about to be mixed.
func (r *replica) beginCopy(first *page) {
	p, l := r.pull, r.layout()
	p.cursor = first.cursor
	r.store.options.Host.Go(func() {
		own, err := r.view.groups(r.shard, l)
		r.later(err, r.during(p, func() {
			p.groups = slices.Compact(slices.Sorted(slices.Values(append(own, first.groups...))))
			r.record.unsound = true
			r.save(nil, r.during(p, r.copyOn))
		}))
	})
}

func (r *replica) copyOn() {
	if len(r.pull.groups) > 0 {
		r.askNext()
	} else {
		r.finishPull()
	}
}

func (r *replica) copyPage(page *page) {
	p := r.pull
	r.reach(rare.PullPaged)
	for _, round := range page.rounds {
		r.reach(rare.PullReplayed)
		writes, err := decodeRound(round)
		if err == nil {
			err = r.writeCopied(writes...)
		}
		if err != nil {
			r.fail(err)
			return
		}
	}
	if p.cursor = page.cursor; page.hasRecords {
		r.replaceRecords(page)
	} else {
		r.syncGroups(r.during(p, r.askNext))
	}
}

// replaceRecords makes the replica's records equal the page's, over the keys that the page covers.
func (r *replica) replaceRecords(page *page) {
	p := r.pull
	group, from := p.groups[0], p.from
	if err := r.write(commit.Write{Group: group}); err != nil { // so that an earlier pull's writes are waited for too
		r.fail(err)
		return
	}
	h := r.touched[group]
	r.syncGroups(r.during(p, func() {
		r.store.options.Host.Go(func() {
			own, final, err := r.store.readPage(func(x persistence.Range) ([]persistence.Entry, error) {
				x.PastDamage = true
				return h.Scan(x)
			}, from)
			r.later(err, r.during(p, func() { r.replaceThrough(page, own, final) }))
		})
	}))
}

// replaceThrough goes as far as the page and a page of the replica's own records both reach.
func (r *replica) replaceThrough(page *page, own []persistence.Entry, ownFinal bool) {
	p := r.pull
	var through []byte
	if !page.final {
		through = page.records[len(page.records)-1].Key
	}
	partly := !ownFinal && (through == nil || bytes.Compare(own[len(own)-1].Key, through) < 0)
	if partly {
		through = own[len(own)-1].Key
	}
	wanted := upTo(page.records, through)
	if err := r.writeCopied(commit.Write{Group: p.groups[0], Batch: difference(upTo(own, through), wanted)}); err != nil {
		r.fail(err)
		return
	}
	if p.from = persistence.After(through); through == nil {
		p.groups, p.from = p.groups[1:], nil
	}
	if page.records = page.records[len(wanted):]; partly {
		r.replaceRecords(page)
	} else {
		r.syncGroups(r.during(p, r.copyOn))
	}
}

// upTo returns the sorted entries through a key, or all for nil.
func upTo(entries []persistence.Entry, key []byte) []persistence.Entry {
	if key == nil {
		return entries
	}
	n, found := slices.BinarySearchFunc(entries, key, func(e persistence.Entry, key []byte) int { return bytes.Compare(e.Key, key) })
	if found {
		n++
	}
	return entries[:n]
}

// difference returns the batch that turns one sorted run of entries into another.
func difference(have, want []persistence.Entry) (batch persistence.Batch) {
	for _, wanted := range want {
		for ; len(have) > 0 && bytes.Compare(have[0].Key, wanted.Key) < 0; have = have[1:] {
			batch.Delete(have[0].Key)
		}
		found := len(have) > 0 && bytes.Equal(have[0].Key, wanted.Key)
		if !found || !bytes.Equal(have[0].Value, wanted.Value) {
			batch = append(batch, wanted)
		}
		if found {
			have = have[1:]
		}
	}
	for _, stale := range have {
		batch.Delete(stale.Key)
	}
	return batch
}

// writeCopied only deletes while the disk has no room, which is how the replica gets some.
func (r *replica) writeCopied(writes ...commit.Write) error {
	for i := 0; i < len(writes) && r.store.room.exhausted; i++ {
		writes[i].Batch = slices.DeleteFunc(writes[i].Batch, func(e persistence.Entry) bool {
			r.pull.skipped = r.pull.skipped || len(e.Value) > 0
			return len(e.Value) > 0
		})
	}
	return r.write(writes...)
}

// finishPull gives Raft the snapshot, whose records are in place. Unless the log reaches it, one write then switches to it.
func (r *replica) finishPull() {
	p := r.pull
	if r.pull = nil; r.store.room.exhausted {
		r.pullWait = fullRetryTicks
	}
	if p.skipped {
		r.reach(rare.PullSkipped)
		return
	}
	r.reach(rare.PullFinished)
	r.step(&pb.Message{Type: pb.MsgSnap.Enum(), From: new(r.leader), To: new(r.record.id), Term: new(r.record.term), Snapshot: p.cursor.snapshot()})
	if r.advance(); r.raft != nil && r.record.unsound && r.record.commit >= p.cursor.index {
		r.record.unsound = false
		r.save(nil, nil)
		r.store.options.Replaced(r.shard)
	}
	r.logger.Debug("this node has copied the shard", zap.Uint64("index", p.cursor.index))
}
