package message

import (
	"slices"
	"strings"
	"testing"
)

// FuzzDestination holds that a name reads back as it is shown, and that a composite one splits into distinct parts.
func FuzzDestination(f *testing.F) {
	for _, text := range []string{"a.*.>.>", "topic://a, queue://b,,temp-topic://c,a", "temp-queue://>.>", "a/+/#"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := ParseDestination(text, Queue)
		if again := ParseDestination(d.String(), Topic); again != d {
			t.Fatalf("%q came back as %q", d, again)
		}
		if SwapMQTT(SwapMQTT(text)) != text {
			t.Fatalf("%q changes when swapped twice", text)
		}
		parts := d.Parts()
		for i, part := range parts {
			if strings.Contains(part.Name, ",") || slices.Index(parts, part) != i || part != part.Normal() || i > MaxParts+1 {
				t.Fatalf("%q has the parts %q", d, parts)
			}
		}
	})
}

// FuzzTree holds the tree to Matches, while patterns come and go.
func FuzzTree(f *testing.F) {
	f.Add("a.>,*.b,a.b,>,a.*.>,a.b,*,a.", "a.b")
	f.Fuzz(func(t *testing.T, list, name string) {
		if to := TopicNamed(name); to.Check() != nil || to.IsPattern() {
			return
		}
		patterns := slices.DeleteFunc(strings.Split(list, ","), func(p string) bool { return TopicNamed(p).Check() != nil })
		patterns = patterns[:min(len(patterns), 32)]
		var tree Tree[int]
		var want []int
		for i, pattern := range patterns {
			if tree.Add(pattern, i); Matches(pattern, name) {
				if want = append(want, i); !strings.HasPrefix(name, LiteralPrefix(pattern)) {
					t.Fatalf("%q matches %q, without its prefix", pattern, name)
				}
			}
		}
		for i, pattern := range patterns {
			if got := slices.Sorted(slices.Values(tree.Match(nil, name))); !slices.Equal(got, want) {
				t.Fatalf("of %q from %d on, %q matches %v, want %v", patterns, i, name, got, want)
			}
			tree.Remove(pattern, i)
			want = slices.DeleteFunc(want, func(n int) bool { return n == i })
		}
		if !tree.empty() {
			t.Fatalf("%q left nodes behind", patterns)
		}
	})
}

// FuzzID holds that ids and their texts stand for each other one to one.
func FuzzID(f *testing.F) {
	f.Add("ID:actormq-zz-1:1:1:07", uint64(1<<63), uint64(0), uint64(7))
	f.Fuzz(func(t *testing.T, text string, run, producer, sequence uint64) {
		want := ID{run, producer, sequence}
		if got, ok := ParseID(want.String()); !ok || got != want {
			t.Fatalf("%s came back as %s, %t", want, got, ok)
		}
		if id, ok := ParseID(text); ok && id.String() != text {
			t.Fatalf("%q was taken for %s", text, id)
		}
	})
}
