package slab

// Heap gives some rows of a table a deadline each, and finds the soonest. The zero value is empty.
type Heap struct {
	items  Array[deadline] // a binary heap, from 1
	places Array[uint32]   // by row: where in that it is
	count  uint32
}

type deadline struct {
	at  int64
	row uint32
}

// First returns the soonest deadline and its row, or zeros.
func (h *Heap) First() (at int64, row uint32) {
	if h.count == 0 {
		return 0, 0
	}
	first := h.items.At(1)
	return first.at, first.row
}

// Of returns a row's deadline, or 0.
func (h *Heap) Of(row uint32) int64 {
	if row >= h.places.Len() || *h.places.At(row) == 0 {
		return 0
	}
	return h.items.At(*h.places.At(row)).at
}

// Set gives a row its deadline; 0 for none.
func (h *Heap) Set(row uint32, at int64) {
	switch old := h.Of(row); {
	case old == at:
	case old == 0:
		h.count++
		h.settle(h.count, deadline{at, row})
	case at != 0:
		h.settle(*h.places.At(row), deadline{at, row})
	default:
		hole, last := *h.places.At(row), *h.items.At(h.count)
		*h.places.At(row) = 0
		if h.count--; hole <= h.count {
			h.settle(hole, last)
		}
	}
}

// settle moves a hole up or down to where d belongs, and fills it.
func (h *Heap) settle(hole uint32, d deadline) {
	for ; hole > 1 && d.at < h.items.At(hole/2).at; hole /= 2 {
		h.put(hole, *h.items.At(hole / 2))
	}
	for child := 2 * hole; child <= h.count; hole, child = child, 2*child {
		if child < h.count && h.items.At(child+1).at < h.items.At(child).at {
			child++
		}
		if d.at <= h.items.At(child).at {
			break
		}
		h.put(hole, *h.items.At(child))
	}
	h.put(hole, d)
}

func (h *Heap) put(place uint32, d deadline) {
	*h.items.Reach(place), *h.places.Reach(d.row) = d, place
}
