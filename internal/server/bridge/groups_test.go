package bridge_test

import (
	"fmt"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge"
	"actormq/internal/server/config"
	"actormq/supervisor"
)

func TestOneGroupReadsManyAndTheirTopicsDoNotReturn(t *testing.T) {
	t.Parallel()
	b := start(t, `groups:
  acme: {subscribers: [{client_id: c, name: all, topic: '>'}]}
  globex: {}
  hub:
    subscribers: [{client_id: c, name: all, topic: '>'}]
    bridges:
      - {name: acme, url: "group://acme", in: ["mqtt://t/#"], out: ["mqtt://t/#"], local_prefix: acme/}
      - {name: globex, url: "group://globex", in: ["mqtt://t/#"], local_prefix: globex/}
`)
	acme, globex, hub := b.in("acme"), b.in("globex"), b.in("hub")
	acme.send("mqtt://t/1", "a")
	hub.holds(everything, "a")
	globex.send("mqtt://private", "no")
	globex.send("mqtt://t/1", "g")
	hub.holds(everything, "a", "g")
	hub.send("mqtt://acme/t/2", "h")
	acme.holds(everything, "a", "h")
	acme.send("mqtt://t/1", "end")
	if got := hub.holds(everything, "a", "g", "h", "end"); got[0].To.Name != "acme.t.1" || got[1].To.Name != "globex.t.1" {
		t.Errorf("the names are %s and %s", got[0].To, got[1].To)
	}
	if s := globex.status("is listed where its messages wait", func(s bridge.Status) bool { return s.Sent == 1 }); s.Name != "hub/globex" {
		t.Errorf("got %+v", s)
	}
}

func TestBetweenGroupsNoCrashRepeatsAMessage(t *testing.T) {
	t.Parallel()
	b := start(t, "groups: {from: {bridges: [{name: b, url: 'group://to', out: ['queue://q'], %s}]}, to: {policies: [{queue: q, max_count: 1}]}}", quick)
	from, to := b.in("from"), b.in("to")
	sent := numbers(0, 120)
	from.send("queue://q", sent...)
	for limit := 10; limit <= len(sent); limit += 10 {
		b.reload("groups: {from: {bridges: [{name: b, url: 'group://to', out: ['queue://q'], %s}]}, to: {policies: [{queue: q, max_count: %d}]}}", quick, limit)
		switch limit / 10 % 4 {
		case 0:
			from.actors().Crash()
		case 1:
			to.actors().Crash()
		case 2:
			_ = b.Tree.Crash("/bridges/from/b/connection") // it may be between two
		default:
			_ = b.Tree.Crash("/bridges/from/b")
		}
		to.until("more have come", func() bool { return len(to.browse("q")) >= limit })
	}
	from.awaitEmpty()
	to.holds("q", sent...)
}

func TestABridgeFollowsGroupsThatAreMadeSuspendedAndDeleted(t *testing.T) {
	t.Parallel()
	b := start(t, "")
	must(b.Directory.CreateGroup("hub", []byte(`{"bridges": [{"name": "b", "url": "group://late", "in": ["queue://q"], "retry_delay": "2ms", "retry_max_delay": "20ms"}], "quota": {"max_connections": 1}}`)))
	b.in("hub").status("misses its source", func(s bridge.Status) bool { return s.State == bridge.Down && strings.Contains(s.LastError, `"late"`) })
	must(b.Directory.CreateGroup("late", []byte(`{}`)))
	b.in("hub").awaitUp()
	hub, late := b.in("hub"), b.in("late")
	late.send("queue://q", "1")
	hub.holds("q", "1")
	hub.send("queue://other", "the bridge leaves the one connection free")
	must(b.Directory.ChangeGroup("hub", []byte(`{"suspended": true}`)))
	late.status("is refused", func(s bridge.Status) bool { return strings.Contains(s.LastError, "suspended") })
	late.send("queue://q", "2")
	b.restart()
	must(b.Directory.ChangeGroup("hub", []byte(`{"suspended": false}`)))
	hub.holds("q", "1", "2")
	if b.ok(b.Directory.DeleteGroup("hub")); len(b.Bridges.Statuses(late.actors())) > 0 {
		t.Error("the bridge has outlived the group that declared it")
	}
}

func TestNoClientCanTakeABridgesPlace(t *testing.T) {
	t.Parallel()
	b := start(t, "")
	err := b.actors().Publish(t.Context(), b.Tree.Connections, actors.Login{ClientID: "$bridge/group://a/b"}, actors.Send{Msg: text("queue://q", "")})
	if err == nil || !strings.Contains(err.Error(), "the broker's own") {
		t.Errorf("got %v", err)
	}
}

func TestABridgeThatIsRemovedAtAnyMomentLeavesNoActorBehind(t *testing.T) {
	t.Parallel()
	far, near := start(t, ""), start(t, "")
	must(near.Directory.CreateGroup("g", []byte(`{}`)))
	patch := fmt.Appendf(nil, `{"bridges": [{"name": "b", "url": "mqtt://%s", "in": ["mqtt://t"], "out": ["queue://a", "queue://b"], "retry_delay": "1us", "retry_max_delay": "1us"}],
		"quota": {"max_subscriptions": 1}}`, far.address(config.MQTT))
	for round := range 40 {
		must(near.Directory.ChangeGroup("g", patch))
		far.send("mqtt://t", numbers(0, round%4)...)
		must(near.Directory.ChangeGroup("g", []byte(`{"bridges": null}`)))
	}
	var tree strings.Builder
	defer func() { t.Log(tree.String()) }()
	near.until("all its actors have ended", func() bool {
		node := must(near.Tree.Inspect(supervisor.Query{Path: "/bridges"}))
		tree.Reset()
		_ = node.Draw(&tree)
		return node.ChildCount == 0
	})
}

func TestAnotherGroupCannotCommandTheSchedulerThroughABridge(t *testing.T) {
	t.Parallel()
	b := start(t, "groups: {from: {bridges: [{name: b, url: 'group://to', out: [{pattern: 'topic://>', local_prefix: x.}]}]}, to: {}}")
	m := text("topic://x.ActiveMQ.Scheduler.Management", "request")
	m.Edit().Properties.Set("AMQ_SCHEDULER_ACTION", message.StringValue("REMOVEALL"))
	b.in("from").publish(m)
	if cause := causeOf(b.in("from").holds(dead, "request")[0]); !strings.Contains(cause, "no requests to the broker") {
		t.Errorf("the cause is %q", cause)
	}
}
