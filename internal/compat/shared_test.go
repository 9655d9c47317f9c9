package compat

import (
	"fmt"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/persistence/keys"
)

// stored counts how often the store holds a text.
func (w *world) stored(text string) int {
	return strings.Count(w.call("GET /api/v1/backup", ""), text)
}

// storedOnce wants one record of a body that filled has made with this label.
func (w *world) storedOnce(label string) {
	w.Helper()
	w.equal("the stored bodies of "+label, w.stored(label+" at 0 "), 1)
}

// freed waits until such a body has left the store.
func (w *world) freed(label string) {
	w.Helper()
	brokertest.Eventually(w, label+" has left the store", func() bool { return w.stored(label+" at 0 ") == 0 })
}

// consume takes these messages, and acknowledges each.
func (c *stompClient) consume(bodies ...string) {
	c.Helper()
	for _, body := range bodies {
		c.settle("ACK", c.take(body))
	}
}

var sharedMessages = exhibit{
	name: "stubs, and a large message",
	early: func(w *world) {
		w.durable("north", "/topic/VirtualTopic.prices").leave()
		w.durable("south", "/topic/VirtualTopic.prices").leave()
		w.stomp().subscribe("/queue/Consumer.shop.VirtualTopic.prices").leave()
		c := w.stomp()
		c.send("/topic/VirtualTopic.prices", filled("price list", 6<<10), "type:list")
		c.send("/queue/firmware", filled("firmware", 300<<10))
	},
	check: func(w *world) {
		for _, c := range []*stompClient{
			w.durable("north", "/topic/VirtualTopic.prices"), w.durable("south", "/topic/VirtualTopic.prices"),
			w.stomp().subscribe("/queue/Consumer.shop.VirtualTopic.prices"),
		} {
			w.storedOnce("price list")
			frame := c.take(filled("price list", 6<<10))
			w.equal("its type", string(frame.Header("type")), "list")
			w.equal("its destination", string(frame.Header("destination")), string(frame.Header("subscription")))
			c.settle("ACK", frame)
		}
		w.freed("price list")
		w.stomp().subscribe("/queue/firmware").consume(filled("firmware", 300<<10))
		w.freed("firmware")
	},
}

// bodiesLeftShared are copies with headers of their own.
var bodiesLeftShared = exhibit{
	name: "a composite send and a dead letter that share their body",
	early: func(w *world) {
		c := w.stomp()
		c.send("/queue/branch.a,/queue/branch.b,/queue/branch.c", filled("circular", 6<<10), "type:circular")
		c.settle("NACK", c.subscribe("/queue/branch.c").next())
	},
	check: func(w *world) {
		for _, queue := range []string{"/queue/branch.a", "/queue/branch.b"} {
			w.storedOnce("circular")
			c := w.stomp().subscribe(queue)
			frame := c.take(filled("circular", 6<<10))
			w.equal("its destination", string(frame.Header("destination")), queue)
			c.settle("ACK", frame)
		}
		w.stomp().holds("/queue/branch.c")
		c := w.stomp().subscribe("/queue/ActiveMQ.DLQ", "selector:JMSType = 'circular'")
		letter := c.take(filled("circular", 6<<10))
		w.equal("its origin", string(letter.Header("original-destination")), "/queue/branch.c")
		c.settle("ACK", letter)
		w.freed("circular")
	},
}

// unfoldedReferences follows unfinishedChores, which keeps the janitor down.
var unfoldedReferences = exhibit{
	name: "a reference log that is not folded in",
	early: func(w *world) {
		w.durable("prompt", "/topic/bulletins").leave()
		w.durable("tardy", "/topic/bulletins").leave()
		c := w.stomp()
		c.send("/topic/bulletins", filled("read by both", 6<<10))
		c.send("/topic/bulletins", filled("read by one", 6<<10))
	},
	late: func(w *world) {
		w.durable("prompt", "/topic/bulletins").consume(filled("read by both", 6<<10), filled("read by one", 6<<10))
		w.durable("tardy", "/topic/bulletins").consume(filled("read by both", 6<<10))
		w.storedOnce("read by both")
	},
	check: func(w *world) {
		w.freed("read by both")
		w.durable("tardy", "/topic/bulletins").consume(filled("read by one", 6<<10))
		w.freed("read by one")
	},
}

// numberedCopies leaves two copies of one message that differ in nothing but Headers.Copy.
var numberedCopies = exhibit{
	name: "numbered copies",
	early: func(w *world) {
		w.stomp().send("/queue/twins,/queue/twins.other", "twin")
		for _, from := range []string{"twins", "twins.other"} {
			w.call("POST /api/v1/messages/move?address=queue://"+from, `{"all": true, "to": "twins.moved"}`)
		}
	},
	check: func(w *world) {
		c := w.openWire("twins").consume("twins.moved")
		first, second := c.next().Message, c.next().Message
		w.equal("the second's JMSMessageID and origin", []any{second.ID.Text, second.Original}, []any{first.ID.Text, first.Original})
		w.equal("a client takes them for the same", first.ID.Producer == second.ID.Producer && first.ID.Sequence == second.ID.Sequence, false)
	},
}

const fleetSize, fleetOrders = 150, 200

var fleetApp = []string{"login:fleet:app", "passcode:secret"}

func (w *world) vehicle(n int) *stompClient {
	name := fmt.Sprint("vehicle", n)
	return w.stomp(append(fleetApp, "client-id:"+name)...).subscribe("/topic/orders", "activemq.subscriptionName:"+name, "activemq.prefetchSize:1000")
}

// unfinishedFanOut is a commit of which some copies are made. A small memory quota makes the steps small.
var unfinishedFanOut = exhibit{
	name: "a fan-out in steps",
	early: func(w *world) {
		w.call("POST /api/v1/groups", `{"name": "fleet", "quota": {"max_memory": "256KiB"}}`)
		w.run(strings.NewReader("secret\n"), "user", "add", "--password-stdin", "--url", w.broker.URL(), "fleet:app")
		for n := range fleetSize {
			w.vehicle(n).leave()
		}
	},
	late: func(w *world) {
		first, c := w.vehicle(0), w.stomp(fleetApp...)
		c.ask("BEGIN", "", "transaction:t")
		for _, body := range orders(1000, 1000+fleetOrders) {
			c.send("/topic/orders", body, "transaction:t")
		}
		c.write("COMMIT", "", "transaction:t")
		first.take(orders(1000, 1002)...)
	},
	check: func(w *world) {
		w.stomp(fleetApp...).send("/topic/orders", end)
		for n := range fleetSize {
			c := w.vehicle(n)
			c.take(append(orders(1000, 1000+fleetOrders), end)...)
			c.leave()
		}
	},
}

// TestSharedBodiesOfFormat1GoWithTheirLastCopy has a repair count the copies at each stage of the migration.
func TestSharedBodiesOfFormat1GoWithTheirLastCopy(t *testing.T) {
	for _, repair := range []string{"never", "before the migration", "after the migration", "between the copies"} {
		t.Run(repair, func(t *testing.T) {
			t.Parallel()
			w, data := &world{T: t}, t.TempDir()
			restart := func(stage string) {
				if w.broker != nil {
					w.equal("the exit status", w.broker.Stop(), 0)
				}
				if stage == repair {
					w.run(nil, "store", "repair", "--data", data)
				}
				w.broker = brokertest.StartIn(t, data, "--allow-anonymous")
			}
			unpackFolder(w, fixture(1), data)
			restart("before the migration")
			restart("after the migration")
			reports := []string{filled("shared", 6<<10), filled("shared blob", 40<<10)}
			w.durable("all", "/topic/reports.>").consume(reports...)
			w.durable("slow", "/topic/manuals").consume(filled("still needed", 6<<10))
			w.freed("still needed") // so the janitor has seen the acknowledgements before it too
			restart("between the copies")
			w.durable("red", "/topic/reports.*", "selector:colour = 'red'").consume(reports...)
			w.freed("shared")
			w.freed("shared blob")

			w.equal("the exit status", w.broker.Stop(), 0)
			held := w.kindsIn(data)
			for _, kind := range []keys.Kind{keys.Body, keys.BodyUse, keys.BodyFreed, keys.Shared, keys.References, keys.ReferenceLog} {
				w.equal(fmt.Sprintf("a record of the kind %c is left", kind), held[kind], false)
			}
		})
	}
}
