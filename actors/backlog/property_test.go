package backlog

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"actormq/internal/base/message"
)

func TestMain(m *testing.M) {
	// Defaults that the command line can override.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = flag.Set("rapid.steps", "150")
	os.Exit(m.Run())
}

// TestPromisesHoldInAnyOrderOfEvents interleaves arrivals, consumers, stale reads and crashes.
func TestPromisesHoldInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig()
		r.pageSize = rapid.IntRange(1, 5).Draw(t, "page size")
		holders, wentOut, serial := map[Position]*client{}, map[Position]bool{}, 0
		r.removed = func(removal Removal) {
			if _, stored := r.stored[removal.Pos]; !stored || holders[removal.Pos] != nil {
				t.Fatalf("removed %s, which is gone or with a consumer", removal.Msg.Body)
			}
		}
		r.handed = func(c *client, e Entry) {
			if _, stored := r.stored[e.Pos]; !stored || holders[e.Pos] != nil {
				t.Fatalf("%s got %s, which is settled or with another consumer", c.name, e.Msg.Body)
			}
			if wentOut[e.Pos] && e.Earlier() == 0 {
				t.Fatalf("%s is repeated without a flag", e.Msg.Body)
			}
			if c.Filter != nil && !c.Filter.Matches(e.Msg, 1) {
				t.Fatalf("%s got %s against its selector", c.name, e.Msg.Body)
			}
			for pos, older := range r.stored {
				if _, out := r.leases[pos]; !out && pos < e.Pos && (c.Filter == nil || c.Filter.Matches(older.Msg, 1)) {
					t.Fatalf("%s got %s before %s", c.name, e.Msg.Body, older.Msg.Body)
				}
			}
			holders[e.Pos], wentOut[e.Pos] = c, true
		}
		someone := func(t *rapid.T, holding bool) (*client, int) {
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.clients)), func(name string) bool { return holding && len(r.clients[name].held) == 0 })
			if len(names) == 0 {
				t.Skip("nobody fits")
			}
			c := r.clients[rapid.SampledFrom(names).Draw(t, "consumer")]
			if !holding {
				return c, 0
			}
			i := rapid.IntRange(0, len(c.held)-1).Draw(t, "message")
			delete(holders, c.held[i].Pos)
			return c, i
		}
		kinds := rapid.SampledFrom([]string{"", "red", "blue"})
		publish := func(t *rapid.T) {
			serial++
			m := &message.Message{Body: []byte(strconv.Itoa(serial)), Persistent: true, Headers: &message.Headers{Type: kinds.Draw(t, "kind")}}
			r.publish(m, rapid.SampledFrom([]int{5, 5, 5, 2}).Draw(t, "lane"), rapid.IntRange(0, 4).Draw(t, "shown") > 0)
		}
		step := func(*rapid.T) { r.step() }
		t.Repeat(map[string]func(*rapid.T){
			"publish": publish, "publish more": publish, "step": step, "step again": step,
			"load": func(*rapid.T) { r.load() },
			"save": func(*rapid.T) { r.save() },
			"subscribe": func(t *rapid.T) {
				serial++
				c := &Consumer{ID: uint64(serial)}
				if kind := kinds.Draw(t, "selector"); kind != "" {
					c.Filter = kindIs(kind)
				}
				r.subscribe(strconv.Itoa(serial), c).allow(2, false)
			},
			"allow": func(t *rapid.T) {
				c, _ := someone(t, false)
				c.allow(rapid.Uint64Range(0, 4).Draw(t, "credit"), false)
			},
			"ack": func(t *rapid.T) { r.ack(someone(t, true)) },
			"return": func(t *rapid.T) {
				c, i := someone(t, true)
				r.giveBack(c, i, 0)
			},
			"leave": func(t *rapid.T) {
				c, _ := someone(t, false)
				maps.DeleteFunc(holders, func(_ Position, holder *client) bool { return holder == c })
				r.leave(c)
			},
			"rarely": func(t *rapid.T) {
				switch rapid.IntRange(0, 5).Draw(t, "event") {
				case 4:
					clear(holders)
					r.restart()
				case 5:
					r.Start(&Job{Visit: func(e *Entry, _ bool) (Reason, Next) {
						if e.Msg.Head().Type == "red" {
							return Purged, NextMessage
						}
						return Kept, NextMessage
					}})
				}
			},
			"": func(t *rapid.T) {
				for _, pos := range slices.Sorted(maps.Keys(r.stored)) {
					if pos.Serial() <= r.progress.Heads[pos.Lane()] {
						t.Fatalf("the head of lane %d has passed a message", pos.Lane())
					}
				}
			},
		})

		// Once things calm down, everything that is left comes out.
		for _, name := range slices.Sorted(maps.Keys(r.clients)) {
			r.leave(r.clients[name])
		}
		clear(holders)
		last := r.subscribe("last", &Consumer{})
		last.allow(1<<20, false)
		r.settle()
		for len(last.held) > 0 {
			r.ack(last, 0)
		}
		if len(r.stored) > 0 {
			t.Fatalf("%d messages never came out", len(r.stored))
		}
	})
}
