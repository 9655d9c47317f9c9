package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/admin"
)

func TestASlipInANameIsRefusedOnEveryRoute(t *testing.T) {
	b := start(t, "")
	b.away("listener", "#")
	b.send(to("source"), "x")
	for name, cause := range map[string]string{
		"subscription://crm:s1": "subscri", "session://van": "session://van", "orders ": "space", " ": "blank",
		"p,q": "comma", "qeue://x": "prefix", "queue://queue://x": "queue://",
	} {
		for _, request := range [][2]string{
			{"/messages", `{"to": %s}`},
			{"/messages", `{"to": "source", "reply_to": %s}`},
			{"/messages/move?address=source", `{"all": true, "to": %s}`},
			{"/queues", `{"name": %s}`},
			{"/topics", `{"name": %s}`},
			{"/subscribers", `{"client_id": "c", "name": "n", "topic": %s}`},
			{"/receivers", `{"from": %s}`},
		} {
			contains(t, b.expect(http.StatusBadRequest, "POST /api/v1"+request[0], fmt.Sprintf(request[1], must(json.Marshal(name)))), cause)
		}
	}
	contains(t, b.expect(http.StatusBadRequest, "POST /api/v1/subscribers", `{"client_id": "crm ", "name": "n", "topic": "t"}`), "client_id", "space")
	contains(t, b.expect(http.StatusBadRequest, "POST /api/v1/queues", `{"name": "topic://t"}`), "needs a queue")
	contains(t, b.expect(http.StatusBadRequest, "DELETE "+query("/retained", "topic", "queue://t"), ""), "needs a topic")
	contains(t, b.expect(http.StatusNotFound, "POST "+query("/messages/purge", "address", "source "), ""), "space")
	contains(t, b.expect(http.StatusOK, "GET /api/jolokia/read/"+brokerBean+",destinationType=Queue,destinationName=source%20", ""), `"status":404`, "space")
	totals := get[admin.Overview](b, "/overview").Totals
	same(t, "queues, subscribers and messages", fmt.Sprint(totals.Queues, totals.Subscribers, totals.Pending), "1 1 1")
}

func TestEverySpellingOfANameIsUnderstood(t *testing.T) {
	b := start(t, "")
	b.expect(http.StatusCreated, "POST /api/v1/queues", `{"name": "queue://orders"}`)
	b.send(to("/queue/orders"), "1")
	b.send(admin.NewMessage{To: "other", Headers: admin.Headers{ReplyTo: "mqtt://a/b"}}, "2")
	b.act("move", "/queue/other", `{"all": true, "to": "/queue/orders"}`)
	same(t, "the queue", b.bodies("orders"), "1 2")
	same(t, "reply to", get[admin.Messages](b, "/messages", "address", "orders").Items[1].ReplyTo, "topic://a.b")
	same(t, "found", get[admin.List[actors.BacklogInfo]](b, "/queues", "search", "queue://orders ").Total, 1)
	contains(t, b.expect(http.StatusOK, "GET /api/jolokia/read/"+brokerBean+",destinationType=Queue,destinationName=queue:!/!/orders/QueueSize", ""), `"value":2,`)

	b.expect(http.StatusCreated, "POST /api/v1/subscribers", `{"client_id": "crm", "name": "s1", "topic": "mqtt://cmd/#"}`)
	id := b.send(admin.NewMessage{To: "mqtt://cmd/52,13", Retain: true}, "go")
	same(t, "the subscriber", b.bodies("subscription://crm:s1"), "go")
	same(t, "retained", get[admin.Message](b, "/message", "address", "mqtt://cmd/52,13").ID, id)
	same(t, "traced by topic", get[admin.Trace](b, "/trace", "destination", "mqtt://cmd/52,13").Items[0].ID, id)
	same(t, "traced by a pasted id", get[admin.Trace](b, "/trace", "id", id+" ").Items[0].ID, id)
	b.expect(http.StatusNoContent, "DELETE "+query("/retained", "topic", "mqtt://cmd/52,13"), "")
	b.expect(http.StatusNoContent, "DELETE "+query("/topics", "name", "/topic/cmd.52,13"), "")
}

func TestQueuesWithOddNamesStayReachable(t *testing.T) {
	b := start(t, "")
	b.send(to("orders"), "real")
	for _, name := range []string{"orders ", " ", "p,q", "/queue/orders", "queue://orders", "subscription://crm:s1"} {
		odd := message.QueueNamed(name)
		same(t, "a client's send", b.Broker.Group("default").Send(t.Context(), "test", &message.Message{To: odd, Body: []byte("1")}), nil)
		b.send(to(odd.String()), "2")
		same(t, odd.String(), b.bodies(odd.String()), "1 2")
		if name == "/queue/orders" || name == "orders " {
			same(t, "by its bare name", b.bodies(name), "1 2")
		}
		same(t, "moved", b.act("move", odd.String(), `{"all": true, "to": "rescued"}`).Count, 2)
		b.expect(http.StatusNoContent, "DELETE "+query("/backlog", "address", odd.String()), "")
	}
	same(t, "the real one", b.bodies("orders"), "real")
}

func TestAnIDKeepsAPositionToItsMessage(t *testing.T) {
	b := start(t, "")
	id := b.send(to("q"), "first")
	position := get[admin.Messages](b, "/messages", "address", "q").Items[0].Position
	same(t, "while it is there", get[admin.Message](b, "/message", "address", "q", "position", position, "id", id).Text, "first")
	b.expect(http.StatusNoContent, "DELETE /api/v1/backlog?address=q", "")
	b.send(to("q"), "second")
	for _, path := range []string{"/message", "/message/body"} {
		b.expect(http.StatusNotFound, "GET "+query(path, "address", "q", "position", position, "id", id), "")
	}
	same(t, "deleted", b.act("delete", "q", fmt.Sprintf(`{"positions": [%q], "ids": [%q]}`, position, id)).Count, 0)
}
