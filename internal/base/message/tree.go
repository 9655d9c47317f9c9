package message

import (
	"slices"
	"strings"
)

// Tree finds the patterns that match a name, in time that does not grow with their number.
// The zero Tree is empty. It is not safe for concurrent use.
type Tree[T comparable] struct {
	level  string
	values []T
	// Most nodes have one child, and a map for it would be most of the tree's memory.
	first  *Tree[T]
	others map[string]*Tree[T]
}

func (t *Tree[T]) child(level string) *Tree[T] {
	if t.first != nil && t.first.level == level {
		return t.first
	}
	return t.others[level]
}

func (t *Tree[T]) empty() bool { return len(t.values) == 0 && t.first == nil && len(t.others) == 0 }

// Add files a value under a pattern.
func (t *Tree[T]) Add(pattern string, value T) {
	for level := range strings.SplitSeq(pattern, ".") {
		child := t.child(level)
		switch {
		case child != nil:
		case t.first == nil:
			child = &Tree[T]{level: level}
			t.first = child
		default:
			if child = (&Tree[T]{level: level}); t.others == nil {
				t.others = make(map[string]*Tree[T])
			}
			t.others[level] = child
		}
		t = child
	}
	t.values = append(t.values, value)
}

// Remove undoes Add.
func (t *Tree[T]) Remove(pattern string, value T) {
	level, rest, more := strings.Cut(pattern, ".")
	child := t.child(level)
	if child == nil {
		return
	}
	if more {
		child.Remove(rest, value)
	} else if i := slices.Index(child.values, value); i >= 0 {
		child.values = slices.Delete(child.values, i, i+1)
	}
	switch {
	case !child.empty():
	case child == t.first:
		t.first = nil
	default:
		delete(t.others, level)
	}
}

// Match appends the values of every pattern that matches the name, always in the same order.
func (t *Tree[T]) Match(found []T, name string) []T {
	if tail := t.child(">"); tail != nil {
		found = append(found, tail.values...)
	}
	level, rest, more := strings.Cut(name, ".")
	for _, child := range [...]*Tree[T]{t.child(level), t.child("*")} {
		switch {
		case child == nil:
		case more:
			found = child.Match(found, rest)
		default:
			found = append(found, child.values...)
			if tail := child.child(">"); tail != nil {
				found = append(found, tail.values...)
			}
		}
	}
	return found
}
