package replicated

import "errors"

const (
	// pullTicks without an answer end the wait for a page.
	pullTicks = 10 * silenceTicks
	// maxPageBytes is beyond a page that ends in the largest batch that a broker stores.
	maxPageBytes = 2 << 30
)

var errPageRefused = errors.New("the leader refused")

// fetch is the asking side of a page, which comes in parts.
type fetch struct {
	source   *peer
	asked    *ask // nil unless it waits for the source
	received []byte
	idle     int // ticks that it has waited
}

func (s *Store) request(f *fetch, a *ask) {
	a.id = s.options.Random.Uint64()
	f.asked, f.idle, f.received = a, 0, nil
	s.send(f.source, false, a)
}

// overdue counts a tick of waiting.
func (f *fetch) overdue() bool {
	f.idle++
	return f.idle >= pullTicks
}

// assemble returns neither a page nor an error for a part that is not the last, or was not asked for.
func (s *Store) assemble(f *fetch, from *peer, c *part) (*page, error) {
	a := f.asked
	if f.source != from || a == nil || a.id != c.id {
		return nil, nil
	}
	received := append(f.received, c.bytes...)
	switch f.asked, f.idle, f.received = nil, 0, nil; {
	case len(c.bytes) == 0 || len(received) > maxPageBytes:
		return nil, errPageRefused
	case c.last:
		return decodePage(received)
	}
	f.asked, f.received, a.offset = a, received, uint64(len(received))
	s.send(from, false, a)
	return nil, nil
}
