package state

// reservation is room set aside for copies that have been admitted and are not yet stored.
type reservation struct {
	diskBytes int64
	queues    map[*Queue]Amount
}

func (g *Group) reserve(diskBytes int64, queues map[*Queue]Amount) reservation {
	g.disk.reserved += diskBytes
	for q, a := range queues {
		q.reserved = q.reserved.Plus(a.Count, a.Bytes)
	}
	return reservation{diskBytes, queues}
}

// add sets room aside for one more copy. The queue may be nil.
func (r *reservation) add(g *Group, diskBytes int64, q *Queue, size int64) {
	r.diskBytes, g.disk.reserved = r.diskBytes+diskBytes, g.disk.reserved+diskBytes
	if q != nil {
		note(&r.queues, q, size)
		q.reserved = q.reserved.Plus(1, size)
	}
}

// useDisk gives up as much as has now been stored.
func (r *reservation) useDisk(g *Group, bytes int64) {
	bytes = max(min(bytes, r.diskBytes), 0)
	r.diskBytes, g.disk.reserved = r.diskBytes-bytes, g.disk.reserved-bytes
}

// useQueue gives up the room for one copy that is now in the queue.
func (r *reservation) useQueue(q *Queue, size int64) {
	if a := r.queues[q]; a.Count > 0 {
		size = min(size, a.Bytes)
		r.queues[q], q.reserved = a.Plus(-1, -size), q.reserved.Plus(-1, -size)
	}
}

func (r *reservation) release(tx *Txn) {
	r.useDisk(tx.g, r.diskBytes)
	for q, a := range r.queues {
		q.reserved = q.reserved.Plus(-a.Count, -a.Bytes)
	}
	r.queues, tx.freed = nil, true
}

func note(amounts *map[*Queue]Amount, q *Queue, size int64) {
	if *amounts == nil {
		*amounts = make(map[*Queue]Amount)
	}
	(*amounts)[q] = (*amounts)[q].Plus(1, size)
}
