package trace

import (
	"unsafe"

	"actormq/actors/internal/memory"
)

// A trace takes a sixteenth of its group's memory, but no less than leastBytes. Each of its windows has a share of that.
const (
	leastBytes = 48 << 10
	shares     = 32
)

// window keeps the latest events, within a number and a share of memory. It grows with use, so a quiet group pays little.
type window[T any] struct {
	slots         []slot[T]
	oldest, count int
	most          int
	// forgotten is the time of the latest event that has been pushed out, or 0.
	forgotten int64
	// failures, unless nil, takes over the events that are marked as such when they are pushed out.
	failures *window[T]

	memory                 *memory.Account
	share                  int64
	texts, budget, charged int64 // bytes
	untilReview            int
}

type slot[T any] struct {
	event   T
	at      int64
	texts   int32 // the bytes that the event refers to
	failure bool
}

func (w *window[T]) slotBytes() int64 { return int64(unsafe.Sizeof(slot[T]{})) }

func (w *window[T]) bytes() int64 { return int64(len(w.slots))*w.slotBytes() + w.texts }

// add returns the place for a new event, which the caller has to overwrite.
func (w *window[T]) add(at int64, texts int, failure bool) *T {
	if w.untilReview--; w.untilReview < 0 {
		w.review()
	}
	for w.texts += int64(texts); w.count > 0 && w.bytes() > w.budget; {
		*w.pushOut() = slot[T]{}
	}
	if w.count == len(w.slots) {
		w.pushOut()
	}
	s := &w.slots[w.index(w.count)]
	w.count++
	s.at, s.texts, s.failure = at, int32(texts), failure
	return &s.event
}

func (w *window[T]) index(nth int) int {
	if nth += w.oldest; nth >= len(w.slots) {
		return nth - len(w.slots)
	}
	return nth
}

// pushOut forgets the oldest event, and returns its slot.
func (w *window[T]) pushOut() *slot[T] {
	s := &w.slots[w.oldest]
	if s.failure && w.failures != nil {
		*w.failures.add(s.at, int(s.texts), false) = s.event
	}
	w.oldest, w.count, w.texts, w.forgotten = w.index(1), w.count-1, w.texts-int64(s.texts), max(w.forgotten, s.at)
	return s
}

// review fits the window to the group's limit, and brings the group's account up to date. It runs
// now and then, and before the window is full for the first time, so that most events touch nothing shared.
func (w *window[T]) review() {
	const every, fewest = 64, 4
	w.budget = max(w.memory.Limit()/16, leastBytes) * w.share / shares
	fits := max(min(w.most, int(w.budget/(w.slotBytes()+w.texts/int64(max(w.count, 1))))), fewest)
	mayGrow := func(size int) bool { return fits > size+size/8 || fits == w.most && fits > size }
	switch size := len(w.slots); {
	case w.count == size && mayGrow(size):
		w.resize(min(fits, max(2*size, fewest)))
	case size > 2*fits || int64(size)*w.slotBytes() > w.budget:
		w.resize(fits)
	}
	if w.untilReview = every; mayGrow(len(w.slots)) {
		w.untilReview = min(every, len(w.slots)-w.count-1)
	}
	w.memory.Add(memory.Cached, w.bytes()-w.charged)
	w.charged = w.bytes()
}

func (w *window[T]) resize(size int) {
	for w.count > size {
		w.pushOut()
	}
	slots := make([]slot[T], size)
	for i := range w.count {
		slots[i] = w.slots[w.index(i)]
	}
	w.slots, w.oldest = slots, 0
}

// each visits the events, the oldest first. The failures that have been pushed out are older than all others.
func (w *window[T]) each(visit func(at int64, event *T)) {
	if w.failures != nil {
		w.failures.each(visit)
	}
	for i := range w.count {
		s := &w.slots[w.index(i)]
		visit(s.at, &s.event)
	}
}

// snapshot copies them.
func (w *window[T]) snapshot() []Timed[T] {
	count := w.count
	if w.failures != nil {
		count += w.failures.count
	}
	all := make([]Timed[T], 0, count)
	w.each(func(at int64, event *T) { all = append(all, Timed[T]{at, *event}) })
	return all
}
