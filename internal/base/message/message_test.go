package message

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"actormq/internal/base/pack"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can override it
	os.Exit(m.Run())
}

func TestWildcards(t *testing.T) {
	for pattern, c := range map[string]struct{ yes, no, prefix string }{
		"a.>":   {"a a.b a.b.c a. a.* a.>", "ab b.a >", "a"},
		"a.*":   {"a.b a. a.*", "a a.b.c a.>", "a"},
		"*.*.c": {"a.b.c ..c", "a.c a.b.c.d", ""},
		"a*b":   {"a*b", "axb", "a*b"},
		">":     {"a .a >", "", ""},
	} {
		for name := range strings.FieldsSeq(c.yes + " " + c.no) {
			if got, want := Matches(pattern, name), slices.Contains(strings.Fields(c.yes), name); got != want {
				t.Errorf("Matches(%q, %q) = %v", pattern, name, got)
			}
		}
		if got := LiteralPrefix(pattern); got != c.prefix {
			t.Errorf("LiteralPrefix(%q) = %q", pattern, got)
		}
	}
}

func TestTheTreeAgreesWithMatches(t *testing.T) {
	patterns := rapid.SliceOfDistinct(rapid.StringMatching(`([ab*]?\.){0,2}[ab*>]?`), rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		var tree Tree[string]
		all := patterns.Draw(t, "patterns")
		for _, pattern := range all {
			tree.Add(pattern, pattern)
		}
		for name := rapid.StringMatching(`([ab]?\.){0,3}[ab]?`).Draw(t, "name"); len(all) > 0; all = all[1:] {
			want := slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(pattern string) bool { return !Matches(pattern, name) })
			if got := slices.Sorted(slices.Values(tree.Match(nil, name))); !slices.Equal(got, want) {
				t.Fatalf("found %q, want %q", got, want)
			}
			tree.Remove(all[0], all[0])
		}
		if !tree.empty() {
			t.Fatal("an emptied tree keeps nodes")
		}
	})
}

func TestTheMQTTSwapLosesNothing(t *testing.T) {
	if got := SwapMQTT("fw/v1.2/+/a*b/c>d/거실/#"); got != "fw.v1/2.*.a+b.c#d.거실.>" {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		if name := rapid.String().Draw(t, "name"); SwapMQTT(SwapMQTT(name)) != name {
			t.Fatal("it changed")
		}
	})
}

func TestARepeatedLastWildcardCountsOnce(t *testing.T) {
	for name, want := range map[string]string{"a.*.>.>": "a.*.>", ">.>.>": ">", "a>.>": "a>.>", "a.>.b": "a.>.b"} {
		if got, part := ParseDestination("topic://"+name, Queue), TopicNamed(name).Parts()[0]; got.Name != want || part != got {
			t.Errorf("%q: got %q and %q", name, got, part)
		}
	}
}

func TestBadNames(t *testing.T) {
	for _, name := range []string{"", "a.>.b", ">.a", "a\x00", "\xff", strings.Repeat("x", MaxNameBytes+1)} {
		if QueueNamed(name).Check() == nil {
			t.Errorf("%.20q is accepted", name)
		}
	}
}

func TestIDsReadBack(t *testing.T) {
	id := ID{Run: 1 << 40, Producer: 7, Sequence: 9}
	if got, ok := ParseID(id.String()); !ok || got != id {
		t.Errorf("%s reads as %v", id, got)
	}
	if _, ok := ParseID("ID:host-1-2:1:1:1:1"); ok {
		t.Error("a client's id is taken for the broker's")
	}
}

var full = &Message{
	ID: ID{1, 2, 3}, To: TopicNamed("a.b"), Timestamp: 4, Expires: -5, Body: []byte("body"),
	Persistent: true, Retain: true, QoS: 2, FromMQTT: true, Priority: 9, Kind: MapBody, Encoding: OpenWireZlib,
	Headers: &Headers{
		SenderID: "s", CorrelationID: "\xff", ReplyTo: Destination{TempQueue, "r"}, Type: "t", ContentType: "c", UserID: "u",
		GroupID: "g", GroupSequence: -1, Original: QueueNamed("o"), Native: []byte{1},
		Properties: Properties{{"n", LongValue(-1 << 63)}, {"n", Value{Kind: List, Items: Properties{{"", FloatValue(Double, 1.5)}, {"", StringValue("x")}}}}},
	},
}

func TestTheStoredFormKeepsEveryField(t *testing.T) {
	stored := full.Append(nil)
	if r := pack.NewReader(stored); !reflect.DeepEqual(Read(r), full) || r.Err() != nil || len(stored) > full.Size() {
		t.Errorf("read back differently, or took more than its size: %v", r.Err())
	}
	for length := range stored {
		r := pack.NewReader(stored[:length])
		if Read(r); r.Err() == nil {
			t.Errorf("its first %d bytes pass for a message", length)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(full.Append(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		r := pack.NewReader(stored)
		if m := Read(r); r.Err() == nil && !reflect.DeepEqual(Read(pack.NewReader(m.Append(nil))), m) {
			t.Error("it changes when stored again")
		}
	})
}
