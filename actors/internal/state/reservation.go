package state

// amounts are by queue id, so that a cold session need not be loaded to have one.
type amounts map[uint64]Amount

// add takes negative numbers too. An empty map is let go, since it may have had a million entries.
func (all *amounts) add(id uint64, count, bytes int64) {
	if sum := (*all)[id].Plus(count, bytes); sum == (Amount{}) {
		if delete(*all, id); len(*all) == 0 {
			*all = nil
		}
	} else if *all == nil {
		*all = amounts{id: sum}
	} else {
		(*all)[id] = sum
	}
}

// reservation is room set aside for copies that have been admitted and are not yet stored.
type reservation struct {
	diskBytes int64
	queues    amounts
	targets   []*Queue // of moves, which point at them
}

func (g *Group) reserve(diskBytes int64, queues amounts) reservation {
	g.disk.reserved += diskBytes
	for id, a := range queues {
		g.reserved.add(id, a.Count, a.Bytes)
	}
	return reservation{diskBytes: diskBytes, queues: queues}
}

// addMove sets room aside for a moved message, and keeps its queue loaded. That may be nil.
func (r *reservation) addMove(g *Group, diskBytes int64, q *Queue, size int64) {
	r.diskBytes, g.disk.reserved = r.diskBytes+diskBytes, g.disk.reserved+diskBytes
	if q != nil {
		r.addCopy(g, q.ID, size)
		r.targets, q.awaitedMoves = append(r.targets, q), q.awaitedMoves+1
	}
}

// addCopy sets room aside in a queue for one more copy.
func (r *reservation) addCopy(g *Group, id uint64, size int64) {
	r.queues.add(id, 1, size)
	g.reserved.add(id, 1, size)
}

// useDisk gives up as much as has now been stored.
func (r *reservation) useDisk(g *Group, bytes int64) {
	bytes = max(min(bytes, r.diskBytes), 0)
	r.diskBytes, g.disk.reserved = r.diskBytes-bytes, g.disk.reserved-bytes
}

// useQueue gives up the room for one copy that is now in the queue, which may be nil.
func (r *reservation) useQueue(g *Group, q *Queue, size int64) {
	if q == nil {
		return
	}
	if a := r.queues[q.ID]; a.Count > 0 {
		size = min(size, a.Bytes)
		r.queues.add(q.ID, -1, -size)
		g.reserved.add(q.ID, -1, -size)
	}
}

func (r *reservation) release(tx *Txn) {
	r.useDisk(tx.g, r.diskBytes)
	for id, a := range r.queues {
		tx.g.reserved.add(id, -a.Count, -a.Bytes)
	}
	for _, q := range r.targets {
		q.awaitedMoves--
	}
	r.queues, r.targets, tx.freed = nil, nil, true
}
