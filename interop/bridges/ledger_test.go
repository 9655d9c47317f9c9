//go:build interop

// Package bridges tests the bridges against Mosquitto, ActiveMQ and an HTTP server, and in a cluster.
package bridges

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"actormq/internal/server/bridge"
	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/peertest"
)

// quick is for a bridge's keys.
const quick = "retry_delay: 10ms, retry_max_delay: 100ms"

// ledger numbers the messages that go one way. All that it counts have been confirmed to their sender.
type ledger struct {
	name string
	send func(bodies []string)
	// drain returns what has arrived, up to the first with this body.
	drain func(last string) []string
	count int
}

func (l *ledger) add(count int) {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = strconv.Itoa(l.count + i)
	}
	l.send(bodies)
	l.count += count
}

// audit wants every message, with the first copies in order. It returns how many came again.
func (l *ledger) audit(t *testing.T) (repeats int) {
	t.Helper()
	l.add(1)
	next := 0
	for _, body := range l.drain(strconv.Itoa(l.count - 1)) {
		switch number, err := strconv.Atoi(body); {
		case err != nil || number > next:
			t.Fatalf("%s: %.40q came where %d was due", l.name, body, next)
		case number < next:
			repeats++
		default:
			next++
		}
	}
	t.Logf("%s: %d arrived, and %d came again", l.name, next, repeats)
	return repeats
}

// overMQTT keeps a session at the receiving end.
func overMQTT(t *testing.T, from peertest.Login, topic string, to peertest.Login, arrivesAs string) *ledger {
	to.Session = "ledger " + arrivesAs
	to.Connect(t).Subscribe(arrivesAs).Close()
	return &ledger{
		name: topic,
		send: func(bodies []string) { from.Send(t, topic, bodies...) },
		drain: func(last string) (bodies []string) {
			for _, m := range to.Connect(t).Until(last) {
				bodies = append(bodies, string(m.Payload()))
			}
			return bodies
		},
	}
}

func mqttOf(b *brokertest.Broker) peertest.Login { return peertest.Login{URL: "tcp://" + b.MQTT} }

// get reports whether the API has answered.
func get[T any](t testing.TB, b *brokertest.Broker, path string) (answer T, ok bool) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, b.URL()+"/api/v1"+path, nil) // the path is ours
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, false
	}
	defer response.Body.Close()
	return answer, response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&answer) == nil
}

// awaitBridges waits until the named bridges, or with no name all, meet a condition.
func awaitBridges(t testing.TB, b *brokertest.Broker, what string, condition func(bridge.Status) bool, names ...string) {
	t.Helper()
	var all struct{ Items []bridge.Status }
	met := false
	defer func() {
		if !met {
			t.Logf("the bridges: %+v", all.Items)
		}
	}()
	brokertest.Eventually(t, "the bridges "+what, func() bool {
		all, _ = get[struct{ Items []bridge.Status }](t, b, "/bridges")
		all.Items = slices.DeleteFunc(all.Items, func(s bridge.Status) bool { return names != nil && !slices.Contains(names, s.Name) })
		met = len(all.Items) >= max(len(names), 1) && !slices.ContainsFunc(all.Items, func(s bridge.Status) bool { return !condition(s) })
		return met
	})
}

func areUp(s bridge.Status) bool       { return s.State == bridge.Up }
func areDown(s bridge.Status) bool     { return s.State == bridge.Down && s.Pending > 0 }
func haveSentAll(s bridge.Status) bool { return s.State == bridge.Up && s.Pending == 0 }
func haveSome(s bridge.Status) bool    { return s.InFlight > 0 }

// remote is the other side of some bridges.
type remote interface {
	Freeze()
	Kill()
	Restart()
}

// throughFaults kills each side with messages in flight, and sends more during each outage.
func throughFaults(t *testing.T, near *brokertest.Broker, far remote, out, in []*ledger, bridges ...string) {
	const batch = 100
	add := func(ledgers ...*ledger) {
		for _, l := range ledgers {
			l.add(batch)
		}
	}
	all := slices.Concat(out, in)
	add(all...)
	awaitBridges(t, near, "have sent all", haveSentAll, bridges...)

	far.Freeze()
	add(out...)
	awaitBridges(t, near, "have messages in flight", haveSome, bridges...)
	far.Kill()
	add(out...)
	awaitBridges(t, near, "are down", areDown, bridges...)
	near.Restart() // with a backlog
	far.Restart()
	add(all...)
	awaitBridges(t, near, "have sent all", haveSentAll, bridges...)

	near.Freeze()
	add(in...)
	near.Kill()
	add(in...)
	near.Restart()
	awaitBridges(t, near, "are up", areUp, bridges...)
	add(all...)
	near.Restart() // at whatever they are doing
	for _, l := range all {
		l.audit(t)
	}
}

// deadLetters waits for so many, and returns them as the API shows them.
func deadLetters(t *testing.T, b *brokertest.Broker, count int) (all []json.RawMessage) {
	t.Helper()
	brokertest.Eventually(t, "there are dead letters", func() bool {
		page, _ := get[struct{ Items, Messages []json.RawMessage }](t, b, "/messages?address=queue://ActiveMQ.DLQ")
		all = append(page.Items, page.Messages...)
		return len(all) >= count
	})
	if len(all) > count {
		t.Fatalf("there are %d dead letters, want %d: %.2000s", len(all), count, all)
	}
	return all
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %.200q, want %.200q", got, want)
	}
}
