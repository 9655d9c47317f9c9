package compat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"actormq/internal/base/pack"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence"
	"actormq/persistence/keys"
)

var acmeApp = []string{"login:acme:app", "passcode:secret"}

var groupsAndUsers = exhibit{
	name: "groups, users and priority lanes",
	early: func(w *world) {
		w.call("POST /api/v1/groups", `{"name": "gone"}`)
		w.call("DELETE /api/v1/groups/gone", "")
		w.call("POST /api/v1/groups", `{"name": "acme", "quota": {"max_connections": 7}, "policies": [{"queue": "urgent", "prioritize": true}]}`)
		for _, user := range [][]string{{"acme:app", "--deny", "write:queue://closed"}, {"acme:former"}} {
			w.run(strings.NewReader("secret\n"), append([]string{"user", "add", "--password-stdin", "--url", w.broker.URL()}, user...)...)
		}
		w.call("PATCH /api/v1/groups/acme/users/former", `{"suspended": true}`)
		c := w.stomp(acmeApp...)
		for _, body := range []string{"4 first", "0", "9 first", "4 second", "7", "9 second"} {
			c.send("/queue/urgent", body, "priority:"+body[:1])
		}
	},
	check: func(w *world) {
		w.contains(w.call("GET /api/v1/groups/acme", ""), `"max_connections":7`)
		w.equal("the deleted group is listed", strings.Contains(w.call("GET /api/v1/groups", ""), "gone"), false)
		for _, login := range [][]string{{"login:acme:app", "passcode:wrong"}, {"login:acme:former", "passcode:secret"}} {
			c, answer := w.tryStomp(login...)
			c.expect(answer, "ERROR")
		}
		w.stomp().holds("/queue/urgent") // another group's, of the same name
		c := w.stomp(acmeApp...)
		c.holds("/queue/urgent", "9 first", "9 second", "7", "4 first", "4 second", "0")
		c.write("SEND", "x", "destination:/queue/closed", "receipt:r")
		refusal := c.expect(c.read(), "ERROR")
		w.contains(string(refusal.Header("message")), "not authorized")
	},
}

func orders(from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, filled(fmt.Sprint("order ", n), 100))
	}
	return bodies
}

// backlog fills several packs, of which the first has lost its start and the second a message from its middle.
var backlog = exhibit{
	name: "a backlog",
	early: func(w *world) {
		c := w.stomp()
		for _, body := range orders(0, 600) {
			c.write("SEND", body, "destination:/queue/orders", "persistent:true")
		}
		c.subscribe("/queue/orders")
		for n, body := range orders(0, 600) {
			if frame := c.take(body); n < 50 || n == 300 {
				c.settle("ACK", frame)
			}
		}
		c.leave()
	},
	check: func(w *world) {
		w.contains(w.call("GET /api/v1/backlog?address=queue://orders", ""), `"acknowledged":52`)
		w.stomp().holds("/queue/orders", slices.Concat(orders(51, 300), orders(301, 600), []string{tailBody})...)
	},
}

const tailBody = "only in the journal"

// journalTail comes last. It adds to the backlog, and deletes a message that Badger still holds.
var journalTail = exhibit{
	name: "the journal's tail",
	late: func(w *world) {
		c := w.stomp().subscribe("/queue/orders", "activemq.prefetchSize:1")
		c.settle("ACK", c.take(orders(50, 51)...))
		c.send("/queue/orders", tailBody)
		c.send("/queue/tail", "not persistent", "persistent:false")
		c.send("/queue/tail", tailBody)
	},
	check: func(w *world) { w.stomp().holds("/queue/tail", tailBody) },
}

var largeBodies = exhibit{
	name: "blobs, shared bodies and selectors",
	early: func(w *world) {
		w.durable("all", "/topic/reports.>").leave()
		w.durable("red", "/topic/reports.*", "selector:colour = 'red'").leave()
		c := w.stomp()
		c.send("/queue/large", filled("three parts", 600<<10))
		c.send("/topic/reports.daily", filled("shared", 6<<10), "colour:red")
		c.send("/topic/reports.daily", filled("shared blob", 40<<10), "colour:red")
		c.send("/topic/reports.daily", "blue", "colour:blue")
	},
	check: func(w *world) {
		c, shared := w.stomp(), []string{filled("shared", 6<<10), filled("shared blob", 40<<10)}
		c.holds("/queue/large", filled("three parts", 600<<10))
		// These meet the stored filters, since neither subscriber is back yet.
		c.send("/topic/reports.weekly", "green", "colour:green")
		c.send("/topic/reports.weekly", end, "colour:red")
		w.durable("all", "/topic/reports.>").take(append(shared, "blue", "green", end)...)
		w.durable("red", "/topic/reports.*", "selector:colour = 'red'").take(append(shared, end)...)
	},
}

var deadLetters = exhibit{
	name: "a dead letter and its removal",
	early: func(w *world) {
		c := w.stomp()
		c.send("/queue/refused", "unwanted", "correlation-id:case-7")
		c.settle("NACK", c.subscribe("/queue/refused").take("unwanted"))
	},
	check: func(w *world) {
		w.contains(w.call("GET /api/v1/trace?correlation_id=case-7", ""), `"rejected"`)
		c := w.stomp()
		c.holds("/queue/refused")
		letter := c.subscribe("/queue/ActiveMQ.DLQ").take("unwanted")
		w.equal("its origin", string(letter.Header("original-destination")), "/queue/refused")
	},
}

var operatorsWork = exhibit{
	name: "a created topic and a paused queue",
	early: func(w *world) {
		w.call("POST /api/v1/topics", `{"name": "made.by.hand"}`)
		w.stomp().send("/queue/paused", "waiting")
		w.call("PATCH /api/v1/backlog?address=queue://paused", `{"paused": true}`)
	},
	check: func(w *world) {
		w.contains(w.call("GET /api/v1/topics", ""), `"made.by.hand"`)
		w.contains(w.call("GET /api/v1/backlog?address=queue://paused", ""), `"paused":true`)
		w.call("PATCH /api/v1/backlog?address=queue://paused", `{"paused": false}`)
		w.stomp().holds("/queue/paused", "waiting")
	},
}

func sendOnce(w *world) {
	w.stomp().send("/queue/once", "by its id", "_AMQ_DUPL_ID:payment-1")
	c := w.openWire("failover")
	c.ask(c.text(1, "once", "by its sequence"))
}

var duplicates = exhibit{
	name:  "duplicate ids and producers' sequences",
	early: sendOnce,
	check: func(w *world) {
		sendOnce(w)
		w.stomp().holds("/queue/once", "by its id", "by its sequence")
	},
}

const (
	day     = 24 * time.Hour
	century = 100 * 365 * day
)

func delay(d time.Duration) string { return fmt.Sprint("AMQ_SCHEDULED_DELAY:", d.Milliseconds()) }

var schedules = exhibit{
	name: "scheduled messages",
	early: func(w *world) {
		c := w.stomp()
		c.send("/queue/future", "delayed", delay(century))
		c.send("/queue/future", "yearly", delay(2*century), "AMQ_SCHEDULED_CRON:0 0 1 1 *")
		c.send("/queue/overdue.repeats", "thrice", delay(day), "AMQ_SCHEDULED_PERIOD:1", "AMQ_SCHEDULED_REPEAT:2")
		c.send("/queue/overdue.cron", "again and again", delay(day), "AMQ_SCHEDULED_CRON:0 * * * *")
	},
	// The overdue ones move to 1970, so that they are due whatever the clock says.
	offline: func(w *world, group persistence.Handle) (batch persistence.Batch) {
		for _, record := range must(group.Scan(persistence.Range{Prefix: keys.Of(keys.Scheduled)})) {
			if bytes.Contains(record.Value, []byte("overdue")) {
				due := int64(keys.Number(record.Key, 0))
				batch.Delete(record.Key)
				batch.Put(keys.Of(keys.Scheduled, 1, keys.Number(record.Key, 1)), bytes.Replace(record.Value, pack.Int(nil, due), pack.Int(nil, 1), 1))
			}
		}
		w.equal("the writes", len(batch), 4)
		return batch
	},
	check: func(w *world) {
		c := w.stomp().subscribe("/queue/overdue.repeats")
		c.take("thrice", "thrice", "thrice")
		c.send("/queue/overdue.repeats", end)
		c.take(end)
		w.stomp().subscribe("/queue/overdue.cron").take("again and again")
		c.subscribe("/queue/jobs")
		c.send("/topic/ActiveMQ.Scheduler.Management", "", "AMQ_SCHEDULER_ACTION:BROWSE", "reply-to:/queue/jobs")
		c.take("again and again", "delayed", "yearly")
		c.holds("/queue/future")
	},
}

var customHeaders = []string{
	"correlation-id:c-1", "reply-to:/queue/answers", "type:invoice", "content-type:application/pdf",
	"priority:8", "timestamp:1700000000000", "expires:9000000000000", "colour:grün", "content-length:4",
}

var stompHeaders = exhibit{
	name:  "STOMP's headers",
	early: func(w *world) { w.stomp().send("/queue/stomp", "\x00\xff\x01\n", customHeaders...) },
	check: func(w *world) {
		frame := w.stomp().subscribe("/queue/stomp").take("\x00\xff\x01\n")
		for _, header := range customHeaders {
			name, want, _ := strings.Cut(header, ":")
			w.equal(name, string(frame.Header(name)), want)
		}
	},
}

var presence = exhibit{
	name:  "a client that was online",
	early: func(w *world) { w.durable("watcher", "/topic/$SYS.presence.courier").leave() },
	late:  func(w *world) { w.stomp("client-id:courier").ask("BEGIN", "", "transaction:t") },
	check: func(w *world) {
		c := w.durable("watcher", "/topic/$SYS.presence.courier")
		w.contains(string(c.next().Body), `"event":"connected"`, `"client_id":"courier"`)
		w.contains(string(c.next().Body), `"event":"disconnected"`, `"client_id":"courier"`, `"protocol":"stomp"`, "the broker stopped")
	},
}

const damagedBytes = "bytes that could not be decoded"

var damagedRecord = exhibit{
	name: "a record that was set aside",
	offline: func(*world, persistence.Handle) persistence.Batch {
		return persistence.Batch{{Key: keys.Of(keys.Damaged, 1, 1), Value: []byte(damagedBytes)}}
	},
	check: func(w *world) { w.contains(w.call("GET /api/v1/backup", ""), damagedBytes) },
}

// unfinishedChores catches the records that last only until the janitor comes, by keeping it down.
var unfinishedChores = exhibit{
	name: "a deleted queue and freed bodies",
	early: func(w *world) {
		w.durable("quick", "/topic/manuals").leave()
		w.durable("slow", "/topic/manuals").leave()
		c := w.stomp()
		c.send("/topic/manuals", filled("litter", 6<<10))
		c.send("/topic/manuals", filled("still needed", 6<<10))
		c.send("/queue/deleted", "litter")
		c.send("/queue/wakes.the.janitor", "x")
	},
	late: func(w *world) {
		w.call("DELETE /api/v1/backlog?address=queue://wakes.the.janitor", "")
		brokertest.Eventually(w, "the janitor is awake", func() bool { return strings.Contains(w.call("GET /debug/actors?group=default", ""), "/janitor") })
		for range 50 { // each successor meets the next crash, after a longer backoff
			w.call("POST /debug/actors/crash?path=/groups/default/janitor", "")
		}
		w.call("DELETE /api/v1/backlog?address=queue://deleted", "")
		quick, slow := w.durable("quick", "/topic/manuals"), w.durable("slow", "/topic/manuals")
		quick.settle("ACK", quick.next())
		quick.settle("ACK", quick.next())
		slow.settle("ACK", slow.next())
	},
	check: func(w *world) {
		brokertest.Eventually(w, "the litter is cleared", func() bool { return !strings.Contains(w.call("GET /api/v1/backup", ""), "litter") })
		c := w.stomp()
		c.holds("/queue/deleted")
		c.send("/topic/manuals", end)
		w.durable("quick", "/topic/manuals").take(end)
		w.durable("slow", "/topic/manuals").take(filled("still needed", 6<<10), end)
	},
}
