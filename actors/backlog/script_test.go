package backlog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"actormq/internal/base/message"
)

// TestScripts plays each story in testdata. A line that starts with "->" is what the line before must cause.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			r := newRig()
			r.log = func(format string, args ...any) { fmt.Fprintf(&got, "-> "+format+"\n", args...) }
			for line := range strings.Lines(string(want)) {
				if strings.HasPrefix(line, "->") {
					continue
				}
				if got.WriteString(line); strings.TrimSpace(line) != "" && line[0] != '#' {
					play(t, r, strings.Fields(line))
					r.settle()
				}
			}
			if got.String() != string(want) {
				t.Errorf("the story went:\n%s", got.String())
			}
		})
	}
}

func play(t *testing.T, r *rig, words []string) {
	options := map[string]string{}
	words = slices.DeleteFunc(words, func(word string) bool {
		name, value, isOption := strings.Cut(word, "=")
		options[name] = value
		return isOption
	})
	number := func(name string) int {
		n, _ := strconv.Atoi(options[name])
		return n
	}
	has := func(word string) bool { return slices.Contains(words, word) }
	held := func() (*client, int) {
		c := r.clients[words[1]]
		return c, slices.IndexFunc(c.held, func(e Entry) bool { return string(e.Msg.Body) == words[2] })
	}
	switch words[0] {
	case "publish":
		for _, body := range words[1:] {
			m := &message.Message{Body: []byte(body), Persistent: options["persistent"] != "no", Expires: int64(number("expires"))}
			m.Headers = &message.Headers{Type: options["type"], GroupID: options["group"], GroupSequence: int32(number("sequence"))}
			r.publish(m, LaneOf(uint8(number("priority"))), true)
		}
	case "subscribe":
		c := &Consumer{ID: uint64(len(r.clients)), Exclusive: has("exclusive"), Browser: has("browser"), Priority: number("priority")}
		if options["type"] != "" {
			c.Filter = kindIs(options["type"])
		}
		r.subscribe(words[1], c).allow(uint64(number("credit")), false)
	case "allow":
		r.clients[words[1]].allow(uint64(number("credit")), has("drain"))
	case "ack":
		r.ack(held())
	case "return":
		c, i := held()
		r.giveBack(c, i, int64(number("until")))
	case "decline":
		c, i := held()
		r.Decline(c.Consumer, c.held[i].Slot, Undeliverable)
		c.held = slices.Delete(c.held, i, i+1)
	case "close":
		c, i := held()
		r.Close(c.Consumer, []Position{c.held[i].Pos})
		c.held = c.held[i : i+1]
	case "leave":
		r.leave(r.clients[words[1]])
	case "crash":
		r.Rules.StaleThrough = r.filled.Serial
		r.restart()
	case "at":
		r.now = int64(number("time"))
	case "rules":
		r.Rules.Paused, r.Rules.MaxDeliveries = has("paused"), number("deliveries")
	case "purge":
		r.Start(&Job{Visit: func(*Entry, bool) (Reason, Next) { return Purged, NextMessage }})
	default:
		t.Fatalf("unknown command %q", words[0])
	}
}

func TestDeepSelectorReadsTheBoxOnceInBoundedMemory(t *testing.T) {
	const depth = 50_000
	r := newRig()
	hay, needle := &message.Message{Persistent: true}, &message.Message{Persistent: true, Headers: &message.Headers{Type: "needle"}}
	for range depth {
		r.publish(hay, 0, true)
	}
	picky := r.subscribe("picky", &Consumer{Filter: kindIs("needle")})
	plain := r.subscribe("plain", &Consumer{ID: 1})
	for round := range 3 {
		r.publish(needle, 0, false)
		picky.allow(1, false)
		plain.allow(1, false)
		if r.settle(); len(picky.held) != 1 || len(plain.held) != round+1 {
			t.Fatalf("round %d: the consumers hold %d and %d", round, len(picky.held), len(plain.held))
		}
		r.ack(picky, 0)
	}
	if r.scanned > depth+2*windowCount {
		t.Errorf("read %d entries of a queue of %d", r.scanned, depth)
	}
	if kept := len(plain.view.lanes[0].ready); kept > windowCount {
		t.Errorf("%d messages are in memory", kept)
	}
}
