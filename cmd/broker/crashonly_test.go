package main_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"actormq/actors"
	"actormq/internal/server/directory"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

const twoGroups = `
allow_anonymous: true
groups:
  acme:
    users:
      app: {password: secret}
`

// tryAcme logs in over STOMP, and leaves the answer unread.
func tryAcme(t *testing.T, b *brokertest.Broker) *queueClient {
	socket, err := net.Dial("tcp", b.STOMP)
	succeed(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	c := &queueClient{t: t, socket: socket}
	c.write("CONNECT\naccept-version:1.2\nhost:test\nlogin:acme:app\npasscode:secret\n\n\x00")
	return c
}

func dialAcme(t *testing.T, b *brokertest.Broker) *queueClient {
	c := tryAcme(t, b)
	c.expect("CONNECTED")
	return c
}

// untilClosed returns all that the broker says before it hangs up.
func untilClosed(t *testing.T, socket net.Conn) string {
	t.Helper()
	_ = socket.SetReadDeadline(time.Now().Add(brokertest.Patience))
	said, err := io.ReadAll(socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("a client of the failed group stays connected")
	}
	return string(said)
}

func readiness(t *testing.T, b *brokertest.Broker) int {
	status, _ := request(t, b, http.MethodGet, "/readyz")
	return status
}

type backlogCounts struct{ Enqueued, Pending, Acknowledged, Bytes int }

// countsOf sums a list of the default group's backlogs.
func countsOf(t *testing.T, b *brokertest.Broker, list string) (sum backlogCounts) {
	for _, item := range fetch[struct{ Items []backlogCounts }](t, b, list+"?group=default").Items {
		sum = backlogCounts{sum.Enqueued + item.Enqueued, sum.Pending + item.Pending, sum.Acknowledged + item.Acknowledged, sum.Bytes + item.Bytes}
	}
	return sum
}

// crashesUnderLock are the ways to panic the default group in the middle of a change.
var crashesUnderLock = map[string]func(*testing.T, *brokertest.Broker){
	"by the route": func(t *testing.T, b *brokertest.Broker) {
		if status, reply := request(t, b, http.MethodPost, "/debug/actors/crash?path=/groups/default&under=lock"); status != http.StatusOK {
			t.Fatalf("status %d: %s", status, reply)
		}
	},
	"by a message": func(t *testing.T, b *brokertest.Broker) {
		c := dialQueues(t, b)
		c.write("SEND\ndestination:/queue/orders\npersistent:true\nreceipt:r\n%s:true\n\nfatal\x00", actors.GroupCrashProperty)
		if said := untilClosed(t, c.socket); strings.Contains(said, "RECEIPT") {
			t.Fatalf("the fatal message was confirmed: %q", said)
		}
	},
}

func TestAGroupThatPanicsUnderItsLockComesBackWhole(t *testing.T) {
	t.Parallel()
	const rounds, burst = 4, 20
	lists := []string{"/api/v1/queues", "/api/v1/subscribers"} // of each flow
	for way, crash := range crashesUnderLock {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			b := brokertest.Start(t, "--debug-faults", brokertest.Config(t, twoGroups))
			bystander, flows := dialAcme(t, b), []flow{stompFlow(t, b), mqttFlow(t, b, true)}
			for round := range rounds {
				var producers sync.WaitGroup
				for _, f := range flows {
					producers.Go(func() {
						for f.send(burst) == nil && f.await() == nil {
						}
					})
				}
				for _, f := range flows {
					f.takeUntil(f.seen + burst) // the consumers still hold these at the crash
				}
				crash(t, b)
				bystander.send("orders", round, round+1)
				for _, f := range flows {
					untilClosed(t, f.consumer.socket)
				}
				producers.Wait()
				brokertest.Eventually(t, "the group runs again", func() bool { return readiness(t, b) == http.StatusOK })

				// The numbers go on from the group's count, so one that is wrong either way shows as a gap or a repeat.
				for i, f := range []flow{stompFlow(t, b), mqttFlow(t, b, false)} {
					old, stored := flows[i], countsOf(t, b, lists[i]).Enqueued
					if confirmed := int(old.confirmed.Load()); stored < confirmed || stored > old.sent {
						t.Fatalf("%s counts %d messages, of %d sent and %d confirmed", lists[i], stored, old.sent, confirmed)
					}
					f.sent, f.seen, flows[i] = stored, old.seen, f
					f.confirmed.Store(int64(stored))
					succeed(t, errors.Join(f.send(1), f.await()))
					for f.seen < f.sent {
						f.takeUntil(min(f.seen+burst, f.sent))
						f.acknowledge()
					}
					brokertest.Eventually(t, lists[i]+" shows each message acknowledged once", func() bool {
						return countsOf(t, b, lists[i]) == backlogCounts{Enqueued: f.sent, Acknowledged: f.sent}
					})
				}
			}
			bystander.take("orders", trafficBytes, 0, rounds)
			if failures := strings.Count(b.Log(), `{"group": "default", "cause": "`+actors.CrashedUnderLock); failures != rounds {
				t.Errorf("the log tells of %d failures, want %d", failures, rounds)
			}
		})
	}
}

func TestAMessageCrashesNoGroupWithoutTheFlag(t *testing.T) {
	t.Parallel()
	c := dialQueues(t, brokertest.Start(t))
	c.write("SEND\ndestination:/queue/orders\npersistent:true\nreceipt:r\n%s:true\n\n%s\x00", actors.GroupCrashProperty, numberedBody(0, trafficBytes))
	c.expect("RECEIPT")
	c.take("orders", trafficBytes, 0, 1)
}

// replaceRecord changes a record of acme in a stopped broker's folder, and returns what it was.
func replaceRecord(t *testing.T, data string, key, value []byte) []byte {
	store, err := datadir.Open(data, datadir.Options{})
	succeed(t, err)
	group := storetest.Open(t, store, directory.DefaultID+1)
	old, err := group.Get(key)
	old = slices.Clone(old)
	storetest.Commit(t, group, persistence.Batch{{Key: key, Value: value}})
	succeed(t, errors.Join(err, store.Close()))
	return old
}

func TestAGroupThatCannotLoadShowsInReadinessAndTheAlarms(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, twoGroups))
	dialAcme(t, b).send("orders", 0, 10)
	b.Stop()
	key := keys.Of(keys.Box, 1)
	intact := replaceRecord(t, b.Data, key, []byte{0xff})
	b.Restart()

	cause := "cannot read " + keys.Describe(key)
	if status, reply := request(t, b, http.MethodGet, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(string(reply), cause) {
		t.Errorf("/readyz: status %d: %s", status, reply)
	}
	if status, reply := request(t, b, http.MethodGet, "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: status %d: %s", status, reply)
	}
	type alarm struct{ Level, Kind, Group, Text string }
	alarms := fetch[struct{ Alarms []alarm }](t, b, "/api/v1/overview").Alarms
	if !slices.ContainsFunc(alarms, func(a alarm) bool {
		return a == alarm{"critical", "group-down", "acme", a.Text} && strings.Contains(a.Text, cause)
	}) {
		t.Errorf("the alarms are %+v", alarms)
	}
	tryAcme(t, b).expect("ERROR")
	dialQueues(t, b).send("orders", 0, 1)

	// Its attempts to load have harmed nothing.
	b.Stop()
	replaceRecord(t, b.Data, key, intact)
	b.Restart()
	if status := readiness(t, b); status != http.StatusOK {
		t.Errorf("/readyz: status %d once the record is back", status)
	}
	dialAcme(t, b).take("orders", trafficBytes, 0, 10)
}
