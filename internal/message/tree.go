package message

import (
	"slices"
	"strings"
)

// Tree finds the patterns that match a name, in time that does not grow with their number.
// The zero Tree is empty. It is not safe for concurrent use.
type Tree[T comparable] struct {
	values   []T
	children map[string]*Tree[T]
}

// Add files a value under a pattern.
func (t *Tree[T]) Add(pattern string, value T) {
	for level := range strings.SplitSeq(pattern, ".") {
		child := t.children[level]
		if child == nil {
			if t.children == nil {
				t.children = make(map[string]*Tree[T])
			}
			child = new(Tree[T])
			t.children[level] = child
		}
		t = child
	}
	t.values = append(t.values, value)
}

// Remove undoes Add.
func (t *Tree[T]) Remove(pattern string, value T) {
	level, rest, more := strings.Cut(pattern, ".")
	child := t.children[level]
	if child == nil {
		return
	}
	if more {
		child.Remove(rest, value)
	} else if i := slices.Index(child.values, value); i >= 0 {
		child.values = slices.Delete(child.values, i, i+1)
	}
	if len(child.values) == 0 && len(child.children) == 0 {
		delete(t.children, level)
	}
}

// Match appends the values of every pattern that matches the name, always in the same order.
func (t *Tree[T]) Match(found []T, name string) []T {
	if tail := t.children[">"]; tail != nil {
		found = append(found, tail.values...)
	}
	level, rest, more := strings.Cut(name, ".")
	for _, child := range [...]*Tree[T]{t.children[level], t.children["*"]} {
		switch {
		case child == nil:
		case more:
			found = child.Match(found, rest)
		default:
			found = append(found, child.values...)
			if tail := child.children[">"]; tail != nil {
				found = append(found, tail.values...)
			}
		}
	}
	return found
}
