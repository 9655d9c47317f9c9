package state

import (
	"actormq/persistence/keys"
)

// arena is memory that a Txn's keys and values are cut from, to spare an allocation for each.
type arena []byte

// reserve makes room for n more bytes.
func (a *arena) reserve(n int) {
	const maxChunk = 64 << 10
	if cap(*a)-len(*a) < n {
		*a = make([]byte, 0, max(n, min(2*cap(*a), maxChunk)))
	}
}

// cut takes the arena with something appended, and returns that something.
func (a *arena) cut(grown []byte) []byte {
	start := len(*a)
	*a = grown
	return grown[start:len(grown):len(grown)]
}

func (a *arena) key(kind keys.Kind, numbers ...uint64) []byte {
	a.reserve(1 + 8*len(numbers))
	return a.cut(keys.Append(*a, kind, numbers...))
}
