package replicated

import (
	"slices"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// Every node has a replica of every shard. One that the layout puts elsewhere is vacant: it has an id, and no records or log.
// A replica is vacated, or revived, while it loads, when nothing else is at work on it.

func (r *replica) followLayout(earlier *layout.Layout) {
	if r.layout().MovedSince(earlier, r.shard) {
		r.store.options.Replaced(r.shard)
	}
	if r.loaded && (r.dueToVacate() || r.dueToRevive() || r.superseded() && r.leads()) {
		r.reload()
	} else if r.loaded {
		r.noteApplied()
		r.publish()
	}
}

func (r *replica) reload() {
	r.stop()
	r.reloadAfter(0, r.doubt != nil)
}

func (r *replica) held() bool { return r.layout().Holds(r.store.options.Node, r.shard) }

func (r *replica) dueToVacate() bool {
	return !r.held() && (r.applied.index > 0 || r.applied.voters != nil || r.record.unsound)
}

// superseded reports whether the shard has been revived, and this replica is still of the time before.
func (r *replica) superseded() bool { return r.log.last().index < r.placement().Revival.Index }

func (r *replica) dueToRevive() bool {
	return r.superseded() && r.placement().Revival.Replica == r.record.id
}

// vacate first forgets the log, so that the records can go a page at a time.
func (r *replica) vacate() {
	r.reach(rare.Vacated)
	batch := r.dropLog()
	r.record, r.doubt = replicaRecord{id: r.newID(), unsound: true}, nil
	r.store.options.Replaced(r.shard)
	r.save(batch, func() {
		r.clearGroups(func() {
			r.record.unsound = false
			r.save(nil, r.reload)
		})
	})
}

// revive applies the whole log, since nobody is left to say how much of it was committed.
func (r *replica) revive() {
	r.reach(rare.Revived)
	revival := r.placement().Revival
	r.logger.Warn("the shard has lost its majority, and starts anew on this node", zap.Bool("empty", revival.Empty))
	begin := func() {
		r.record.term, r.record.vote, r.record.commit, r.doubt = max(r.record.term, revival.Term), 0, revival.Index, nil
		r.save(r.switchTo(progress{
			position: position{revival.Index, revival.Term}, voters: []uint64{r.record.id}, handover: max(r.applied.handover, r.placement().Received),
		}), r.reload)
	}
	if revival.Empty {
		r.clearGroups(begin)
		return
	}
	for _, e := range r.log.between(r.applied.index, r.log.last().index) {
		if err := r.applyRound(e); err != nil {
			r.fail(err)
			return
		}
	}
	r.syncGroups(begin)
}

// clearGroups deletes the replica's records. cleared runs on the loop.
func (r *replica) clearGroups(cleared func()) {
	on, l := r.store.options.Host, r.layout()
	var clearEach func(groups []persistence.GroupID, err error)
	clearEach = func(groups []persistence.GroupID, err error) {
		var h persistence.Handle
		if err == nil && len(groups) > 0 {
			h, err = r.view.handle(groups[0])
		}
		if h == nil {
			r.later(err, cleared)
		} else {
			clearGroup(on, h, func(err error) { clearEach(groups[1:], err) })
		}
	}
	on.Go(func() { clearEach(r.view.groups(r.shard, l)) })
}

// clearGroup deletes all of a group's records, readable or not, a page at a time. It stops by itself if the handle is fenced.
func clearGroup(on host.Host, h persistence.Handle, done func(error)) {
	var clearFrom func(key []byte, err error)
	clearFrom = func(key []byte, err error) {
		on.Go(func() {
			var batch persistence.Batch
			if err == nil {
				batch, key, err = deletions(h, key)
			}
			if batch == nil {
				done(err)
			} else {
				h.Submit(batch, func(_ persistence.Index, err error) { clearFrom(key, err) })
			}
		})
	}
	h.Barrier(func(err error) { clearFrom(nil, err) })
}

// deletions returns the batch that deletes a page of records, and where the next page starts. It blocks on the disk.
func deletions(h persistence.Handle, from []byte) (batch persistence.Batch, next []byte, _ error) {
	page, err := h.Scan(persistence.Range{From: from, Limit: pageEntries, MaxBytes: entryBytes, PastDamage: true})
	if err != nil || len(page) == 0 {
		return nil, nil, err
	}
	for _, stored := range page {
		batch.Delete(slices.Clone(stored.Key))
	}
	return batch, persistence.After(page[len(page)-1].Key), nil
}
