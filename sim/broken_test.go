package sim

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/sim/check"
	"actormq/sim/history"
	"actormq/sim/scenario"
	"actormq/sim/wire"
)

// TestTheCheckerCatchesABrokenBroker breaks the real broker from outside, one way at a time.
func TestTheCheckerCatchesABrokenBroker(t *testing.T) {
	for _, c := range []struct {
		name, scenario string
		tamper         tampering
		count, what    string
	}{
		{"confirm before the sync", "actor-crashes", confirmBeforeSync, "lost", "was confirmed and never reached"},
		{"skip the replay", "flaky-mobile", skipReplay, "lost", "was confirmed and never reached"},
		{"forget a QoS 2 mark", "flaky-mobile", dropping(keys.Mark, false), "duplicated", "its QoS 2 resend was taken for a new message"},
		{"keep a QoS 2 mark for ever", "flaky-mobile", dropping(keys.Mark, true), "lost", "was confirmed and never reached"},
		{"forget acknowledgements", "cdc-pipeline", dropping(keys.Message, true), "duplicated", "the broker confirmed that it was settled"},
		{"forget MQTT's flag", "flaky-mobile", withoutDup, "unflagged", "without the flag"},
		{"forget STOMP's flag", "cdc-pipeline", replacing("redelivered:true\n", ""), "unflagged", "without the flag"},
		{"damage a body", "cdc-pipeline", replacing("xyzabc", "xyZabc"), "corrupted", "a body that nobody sent"},
		{"change a name", "cdc-pipeline", replacing("/queue/rows", "/queue/cows"), "corrupted", ""},
		{"replay backwards", "flaky-mobile", backwards, "reordered", "behind one that was sent later"},
		{"mix the groups", "noisy-neighbour", oneGroup, "leaked", "in another group"},
		{"never resume after a restart", "reconnect-storm", stuckAfterRestart, "undrained", "when the run ended"},
		{"keep a quiet group waiting", "noisy-neighbour", slowStore, "late", "where the scenario allows"},
		{"forget wills", "testdata/wills.yaml", dropping(keys.Will, false), "lost", "was due"},
		{"keep wills for ever", "smart-home", dropping(keys.Will, true), "duplicated", "will "},
		{"forget retained messages", "smart-home", dropping(keys.Retained, false), "lost", "retained"},
		{"forget a queue's counts", "order-processing", dropping(keys.Totals, false), "miscounted", "after a cold load"},
		{"forget what was removed", "smart-home", dropping(keys.Removal, false), "lost", "no rule removed it"},
		{"forget prepared branches", "testdata/xa-power-cuts.yaml", dropping(keys.Prepared, false), "lost", ""},
		{"ignore max_disk", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Quota.Disk = 0 }), "exceeded", "bytes on disk"},
		{"ignore max_memory", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Quota.Memory = 0 }), "exceeded", "bytes in memory"},
		{"ignore max_connections", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Quota.Connections = 0 }), "exceeded", "clients"},
		{"ignore max_subscriptions", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Quota.Subscriptions = 0 }), "exceeded", "subscriptions"},
		{"ignore max_destinations", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Quota.Destinations = 0 }), "exceeded", "destinations"},
		{"ignore max_message_rate", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Quota.MessageRate = 0 }), "exceeded", "over its rate"},
		{"ignore drop-oldest", "testdata/at-every-limit.yaml", without(func(g *config.Group) { g.Policies = nil }), "exceeded", "where its policy allows"},
		{"ignore max_queued_messages", "testdata/client-limits.yaml", without(func(g *config.Group) { g.Limits.QueuedMessages = 0 }), "exceeded", "while it was offline"},
		{"drop before max_queued_messages", "flaky-mobile", without(func(g *config.Group) { g.Limits.QueuedMessages = 1 }), "lost", ""},
		{"ignore stick_by", "testdata/client-limits.yaml", without(func(g *config.Group) { g.Policies = nil }), "reordered", "has to stick with"},
		{"ignore routes", "testdata/everything.yaml", without(func(g *config.Group) { g.Routes = nil }), "lost", "was confirmed and never reached"},
		{"fail to list what was removed", "cdc-pipeline", unreadable(keys.Removal), "undrained", "could not say what it had"},
		{"trace an unacknowledged copy for good", "smart-home", mistracing("settled", "delivered"), "mistraced", "although that client has gone"},
		{"trace a delivered message as unrouted", "cdc-pipeline", mistracing("settled", "unrouted"), "mistraced", "the trace "},
		{"trace a consumed copy as deleted", "order-processing", mistracing("settled", "deleted"), "mistraced", "consumed it"},
		{"let anybody in", "testdata/everything.yaml", anyPassword, "leaked", "with a wrong password"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const seeds = 10 // a fault has to meet the flaw
			for seed := range uint64(seeds) {
				c.tamper.unwatched = c.count != "exceeded" && c.count != "miscounted" && c.count != "mistraced"
				r := run(t, Options{Scenario: Always(load(t, c.scenario)), Seed: seed, tamper: c.tamper})
				_, violations := r.Tallies()
				counted := slices.ContainsFunc(violations, func(v check.Tally) bool { return v.Name == c.count && v.Any() })
				if counted && r.Verdict == Fail && strings.Contains(r.Violation.What, c.what) && len(r.Violation.Story) > 0 {
					t.Logf("seed %d: %s\n%s", seed, r.Violation.What, strings.Join(r.Violation.Story, "\n"))
					return
				}
				t.Logf("seed %d: %+v %+v", seed, r.Counts, r.Violation)
			}
			t.Errorf("no seed of %d was reported as %s", seeds, c.count)
		})
	}
}

func TestAPanicThatNobodyAskedForFailsTheRun(t *testing.T) {
	panicked := false
	r := run(t, Options{Scenario: Always(load(t, "cdc-pipeline")), tamper: writing(func(p []byte) []byte {
		if !panicked && bytes.HasPrefix(p, []byte("MESSAGE")) {
			panicked = true
			panic("a slip")
		}
		return p
	})})
	if r.Verdict != Fail || !strings.Contains(r.Violation.Story[0], "a slip") {
		t.Errorf("got %s, %+v", r.Verdict, r.Violation)
	}
}

// mistracing has the trace tell one fate in the place of another.
func mistracing(right, wrong string) tampering {
	return tampering{trace: func(t *history.Trace) {
		for _, s := range t.Stories {
			for i := range s.Fates {
				if s.Fates[i].State == right {
					s.Fates[i].State = wrong
				}
			}
		}
	}}
}

// brokenStore hands out handles that have been changed.
type brokenStore struct {
	persistence.Store
	change func(persistence.Handle) persistence.Handle
}

func (s brokenStore) Open(group persistence.GroupID) (persistence.Handle, error) {
	h, err := s.Store.Open(group)
	return s.change(h), err
}

func handles(change func(persistence.Handle, *boot) persistence.Handle) tampering {
	return tampering{store: func(s persistence.Store, b *boot) persistence.Store {
		return brokenStore{s, func(h persistence.Handle) persistence.Handle { return change(h, b) }}
	}}
}

// submitHook replaces a handle's Submit.
type submitHook struct {
	persistence.Handle
	submit func(persistence.Batch, func(persistence.Index, error))
}

func (h submitHook) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	h.submit(batch, done)
}

var confirmBeforeSync = handles(func(h persistence.Handle, b *boot) persistence.Handle {
	var waiting []func(persistence.Index, error)
	return submitHook{h, func(batch persistence.Batch, done func(persistence.Index, error)) {
		if h.Submit(batch, nil); done != nil {
			waiting = append(waiting, done)
			b.Go(func() { // still in order
				first := waiting[0]
				waiting = waiting[1:]
				first(0, nil)
			})
		}
	}}
})

// dropping loses the puts, or the deletes, of one kind of record.
func dropping(kind keys.Kind, deletes bool) tampering {
	return handles(func(h persistence.Handle, _ *boot) persistence.Handle {
		return submitHook{h, func(batch persistence.Batch, done func(persistence.Index, error)) {
			h.Submit(slices.DeleteFunc(batch, func(e persistence.Entry) bool {
				return keys.Kind(e.Key[0]) == kind && (e.Value == nil) == deletes
			}), done)
		}}
	})
}

// blindHandle is a handle whose reads of messages find nothing.
type blindHandle struct{ persistence.Handle }

func (h blindHandle) Scan(r persistence.Range) ([]persistence.Entry, error) {
	if bytes.HasPrefix(r.Prefix, keys.Of(keys.Message)) {
		return nil, nil
	}
	return h.Handle.Scan(r)
}

// skipReplay delivers only what arrives while its subscriber is there.
var skipReplay = handles(func(h persistence.Handle, _ *boot) persistence.Handle { return blindHandle{h} })

var stuckAfterRestart = handles(func(h persistence.Handle, b *boot) persistence.Handle {
	if b.machine.loop.Now() < time.Second {
		return h
	}
	return submitHook{h, func(batch persistence.Batch, _ func(persistence.Index, error)) { h.Submit(batch, nil) }}
})

var slowStore = tampering{store: func(s persistence.Store, b *boot) persistence.Store {
	b.machine.slowUntil, b.machine.slowBy = time.Hour, scenario.Span{Least: time.Second, Most: time.Second}
	return s
}}

// brokenSocket changes what the broker writes.
type brokenSocket struct {
	conn.Socket
	change func([]byte) []byte
}

func (s brokenSocket) Write(p []byte, splices ...conn.Splice) int {
	return s.Socket.Write(s.change(conn.Joined(p, splices...)))
}

func writing(change func([]byte) []byte) tampering {
	return tampering{socket: func(s conn.Socket) conn.Socket { return brokenSocket{s, change} }}
}

func replacing(old, replacement string) tampering {
	return writing(func(p []byte) []byte { return bytes.ReplaceAll(p, []byte(old), []byte(replacement)) })
}

// rewriting changes each write that is all MQTT PUBLISH packets.
func rewriting(change func([]*wire.Packet)) tampering {
	return writing(func(data []byte) (changed []byte) {
		var packets []*wire.Packet
		for rest := data; len(rest) > 0; {
			p := new(wire.Packet)
			used, _ := p.Parse(rest)
			if used == 0 || p.Type != wire.Publish {
				return data
			}
			packets, rest = append(packets, p), rest[used:]
		}
		change(packets)
		for _, p := range packets {
			changed = wire.AppendPublish(changed, p.Header, string(p.Topic), p.Payload)
		}
		return changed
	})
}

var backwards = rewriting(slices.Reverse[[]*wire.Packet])

var withoutDup = rewriting(func(packets []*wire.Packet) {
	for _, p := range packets {
		p.Dup = false
	}
})

// oneGroup lets one of the noisy group's devices into the quiet one.
var oneGroup = tampering{gate: func(g conn.Gate) conn.Gate { return mixingGate{g} }}

type mixingGate struct{ conn.Gate }

func (g mixingGate) Admit(credentials conn.Credentials, done func(conn.Identity, error)) {
	if credentials.ClientID == "sensor-5" {
		credentials.User = "quiet:sensor"
	}
	g.Gate.Admit(credentials, done)
}

// without takes a limit out of every group.
func without(remove func(*config.Group)) tampering {
	return tampering{config: func(file *config.Config) {
		for name, g := range file.Groups {
			remove(&g.Group)
			file.Groups[name] = g
		}
	}}
}

// faultyHandle cannot scan one kind of record.
type faultyHandle struct {
	persistence.Handle
	kind keys.Kind
}

func (h faultyHandle) Scan(r persistence.Range) ([]persistence.Entry, error) {
	if bytes.HasPrefix(r.Prefix, keys.Of(h.kind)) {
		return nil, io.ErrUnexpectedEOF
	}
	return h.Handle.Scan(r)
}

func unreadable(kind keys.Kind) tampering {
	return handles(func(h persistence.Handle, _ *boot) persistence.Handle { return faultyHandle{h, kind} })
}

var anyPassword = tampering{gate: func(g conn.Gate) conn.Gate { return laxGate{g} }}

type laxGate struct{ conn.Gate }

func (g laxGate) Admit(credentials conn.Credentials, done func(conn.Identity, error)) {
	credentials.Password = []byte(simulatedPassword)
	g.Gate.Admit(credentials, done)
}
