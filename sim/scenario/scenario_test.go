package scenario

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const small = `duration: 1m
groups:
  - devices:
      - name: phone
        count: 3
        publish:
          - {topic: "p/{id}", every: 5s}
    backends:
      - name: app
        subscribe:
          - {topic: p/+}
faults:
  - kind: tunnel
    on: phone
    at: 30s
    for: 1s to 5s
`

func TestABadFileIsRefusedWithItsLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"count: 3", "cuont: 3", `f:5: groups.1.devices.1.cuont: unknown key; did you mean "count"?`},
		{"count: 3", "count: 0", `f:5: groups.1.devices.1.count: "0" is not a whole number from 1`},
		{"count: 3", "latency: 10s", `f:5: groups.1.devices.1.latency: it must be under a quarter`},
		{"every: 5s", "every: 5", `f:7: groups.1.devices.1.publish.1.every: "5" is not a time with a unit`},
		{", every: 5s", "", `f:7: groups.1.devices.1.publish.1: it needs "every"`},
		{"every: 5s", "every: 5s, qos: 3", `f:7: groups.1.devices.1.publish.1.qos: "3" is not one of [0 1 2]`},
		{"every: 5s", "every: 1us", `f:1: duration: the run would have`},
		{"p/{id}", "p/{car}", `f:7: groups.1.devices.1.publish.1.topic: {car} is neither`},
		{"p/{id}", "p/#", `f:7: groups.1.devices.1.publish.1.topic: a message cannot be sent to a wildcard`},
		{"p/+}", "p/a+}", `f:11: groups.1.backends.1.subscribe.1.topic: "p/a+" is not a topic`},
		{"{topic: p/+}", "{topic: p/+}\n          - {topic: p/#}", `f:12: groups.1.backends.1.subscribe.2.topic: it overlaps "p/+"`},
		{"topic: p/+", "topic: p/+, order: grouped", `f:11: groups.1.backends.1.subscribe.1: "order", "transaction" and "forward" are for queues`},
		{"topic: p/+", `topic: p/+, selector: "x = 'JMSType' OR JMSTimestamp > 0"`, `f:11: groups.1.backends.1.subscribe.1.selector: the checker cannot tell what JMSTimestamp`},
		{"topic: p/+", "topic: ActiveMQ/Advisory/#", `f:11: groups.1.backends.1.subscribe.1.topic: the checker knows nothing of advisory`},
		{"every: 5s", "every: 5s, delay: 1m, repeat: 2", `f: drain: 2m0s is too short`},
		{"topic: p/+", "queue: a, forward: b", `f:11: groups.1.backends.1.subscribe.1.forward: it needs "transaction"`},
		{"topic: p/+}", "queue: a, transaction: 2, forward: a}\n        publish: [{queue: a, every: 1s}]", `f:11: groups.1.backends.1.subscribe.1.forward: something else sends`},
		{"name: app", "name: phone", `f:9: groups.1.backends.1.name: the group already has a "phone"`},
		{"kind: tunnel", "kind: flood", `f:13: faults.1.kind: "flood" is not one of`},
		{"on: phone", "on: car", `f:14: faults.1.on: no device or backend is named "car"`},
		{"at: 30s", "at: 2m", `f:15: faults.1.at: it is not within the duration`},
		{"1s to 5s", "5s to 1s", `f:16: faults.1.for: "5s to 1s" is not a time`},
		{"    for: 1s to 5s\n", "", `f:13: faults.1: the fault tunnel needs "for"`},
		{"    on: phone", "\ton: phone", `f:14: this is not valid YAML`},
		{"count: 3", "protocol: mqtt\n        session_expiry: 5s", `f:5: groups.1.devices.1.protocol: mqtt has no session expiry; use one of [mqtt5]`},
		{"count: 3", "xa: true\n        will: {topic: gone}", `f:4: groups.1.devices.1: no one protocol can do all of this`},
		{"count: 3", "will: {topic: gone/+}", `f:5: groups.1.devices.1.will.topic: it may hold {id}, and no wildcard`},
		{"every: 5s", "every: 5s, expiry: 1500ms", `f:7: groups.1.devices.1.publish.1.expiry: it must be whole seconds`},
		{"every: 5s", "every: 5s, repeat: 2", `f:7: groups.1.devices.1.publish.1.repeat: it needs "delay"`},
		{"every: 5s", "every: 5s, priority: 10", `f:7: groups.1.devices.1.publish.1.priority.1: "10" is not a priority`},
		{"every: 5s", "every: 5s, properties: {expires: soon}", `f:7: groups.1.devices.1.publish.1.properties: "expires" is a header's name`},
		{"topic: p/+", "topic: p/+, reject: 0.5", `f:11: groups.1.backends.1.subscribe.1.reject: "0.5" is not a percentage`},
		{"topic: p/+", "topic: p/+, selector: a =", `f:11: groups.1.backends.1.subscribe.1.selector: `},
		{"topic: p/+", "queue: a/+, transaction: 1, forward: a/b", `f:11: groups.1.backends.1.subscribe.1.forward: what is sent to "a/b" would come back`},
		{"faults:", "    operator: [{action: move, queue: a, at: 1s}]\nfaults:", `f:12: groups.1.operator.1: the action move needs "to"`},
		{"faults:", "    operator: [{action: purge, on: phone, at: 1s}]\nfaults:", `f:12: groups.1.operator.1.on: nothing waits for "phone"`},
		{small, "", `f: groups: a scenario needs at least one group`},
	} {
		if _, err := Parse("f", []byte(strings.Replace(small, c.old, c.replacement, 1))); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q for %q:\n got %v\nwant %s", c.replacement, c.old, err, c.want)
		}
	}
}

func parse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	other := "\uFEFF" + strings.NewReplacer("\n", "\r\n", "1s to 5s", "1000ms-5 s", "on: phone", "on: [phone]", "tunnel", "Tunnel",
		"every: 5s", "every: 5s, qos: 1", "name: app", "name: app\r\n        protocol: STOMP").Replace(small)
	if got, want := parse(t, other), parse(t, small); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestScaleKeepsProportions(t *testing.T) {
	s := parse(t, strings.Replace(small, "    backends:", "      - {name: till}\n    backends:", 1))
	if err := s.Scale(time.Hour, 201); err != nil {
		t.Fatal(err)
	}
	g, f := s.Groups[0], s.Faults[0]
	if g.Devices[0].Count != 150 || g.Devices[1].Count != 51 || g.Backends[0].Count != 1 || f.At[0].Least != 30*time.Minute || f.For.Most != 5*time.Second {
		t.Errorf("got %+v and %+v", g, f)
	}
}

func TestFiltersCoverTopicsAsInMQTT(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a/#", "a"}: true, {"a/#", "a/b/c"}: true, {"a/+", "a/b"}: true, {"#", "a"}: true,
		{"a/+", "a"}: false, {"a/+", "a/b/c"}: false, {"a", "a/b"}: false, {"a/#", "ab"}: false,
	} {
		if got := (Destination{Topic: pair[0]}).Covers(Destination{Topic: pair[1]}); got != want {
			t.Errorf("%v gave %t", pair, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range Names() {
		text, _ := Text(name)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := Parse("f", text); err == nil && len(s.Groups) == 0 || err != nil && !strings.HasPrefix(err.Error(), "f:") && !strings.Contains(err.Error(), " f: ") {
			t.Errorf("got %+v, %v", s, err)
		}
	})
}
