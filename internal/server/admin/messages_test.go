package admin_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/server/admin"
)

const deadLetters = actors.DefaultDeadLetterQueue

func TestBrowsingFollowsTheOrderOfDelivery(t *testing.T) {
	b := start(t, "policies: [{queue: jobs, prioritize: true}]")
	for i, body := range []string{"a", "b", "c", "d", "e"} {
		m := to("jobs")
		m.Priority, m.Properties = new(1+i%2*8), map[string]json.RawMessage{"n": fmt.Append(nil, i)}
		b.send(m, body)
	}
	same(t, "all", b.bodies("jobs"), "b d a c e")
	same(t, "selected", b.bodies("jobs", "selector", "n >= 2"), "d c e")
	same(t, "pending", b.backlog("jobs").Pending, 5)
	same(t, "oldest", b.backlog("jobs").Oldest, get[admin.Messages](b, "/messages", "address", "jobs").Items[2].Arrived)
}

func TestAMessageIsShownAsItWasSent(t *testing.T) {
	b := start(t, "")
	b.expect(http.StatusCreated, "POST /api/v1/messages", `{"to": "q", "body": "größe", "correlation_id": "c", "reply_to": "topic://r", "ttl_ms": 3600000,
		"properties": {"b": true, "d": 1.5, "i": 7, "l": 9007199254740993, "s": "7"}}`)
	b.send(to("q"), "\xff\x00")
	page := get[admin.Messages](b, "/messages", "address", "q", "preview", "3")
	same(t, "a preview ends between characters", page.Items[0].Body, admin.Body{Text: "gr", Encoding: "utf-8"})
	same(t, "bytes", page.Items[1].Body, admin.Body{Text: "/wA=", Encoding: "base64"})

	m := get[admin.Message](b, "/message", "address", "q", "position", page.Items[0].Position)
	same(t, "headers", fmt.Sprintln(m.Text, m.CorrelationID, m.ReplyTo, m.Expires-m.Timestamp), "größe c topic://r 3600000\n")
	same(t, "properties", fmt.Sprint(m.Properties), "[{b boolean true} {d double 1.5} {i int 7} {l long 9007199254740993} {s string 7}]")
	same(t, "download", b.expect(http.StatusOK, "GET "+query("/message/body", "address", "q", "position", page.Items[1].Position), ""), "\xff\x00")
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	b := start(t, "policies: [{queue: q, max_count: 1}]")
	b.send(to("q"), "kept")
	for _, c := range []struct {
		status     int
		line, body string
	}{
		{400, "POST /api/v1/messages", `{"to": "a.>"}`},
		{400, "POST /api/v1/messages", `{"to": ""}`},
		{400, "POST /api/v1/messages", `{"to": "x", "priority": 10}`},
		{400, "POST /api/v1/messages", `{"to": "x", "retain": true}`},
		{400, "POST /api/v1/messages", `{"to": "x", "body": "?", "body_encoding": "base64"}`},
		{400, "POST /api/v1/messages", `{"to": "x", "properties": {"p": []}}`},
		{403, "POST /api/v1/messages", `{"to": "topic://$SYS.x"}`},
		{429, "POST /api/v1/messages", `{"to": "q"}`},
		{400, "POST /api/v1/messages/delete?address=q", `{}`},
		{400, "POST /api/v1/messages/delete?address=q", `{"all": true, "selecter": "n = 1"}`},
		{400, "POST /api/v1/messages/delete?address=q", `{"selector": "n ="}`},
		{400, "POST /api/v1/messages/delete?address=q", `{"positions": ["first"]}`},
		{400, "POST /api/v1/messages/purge?address=q", `{"selector": "n = 1"}`},
		{400, "POST /api/v1/messages/purge", ""},
		{404, "POST /api/v1/messages/purge?address=other", ""},
		{400, "POST /api/v1/messages/move?address=q", `{"all": true, "to": "q"}`},
		{400, "POST /api/v1/messages/move?address=q", `{"all": true, "to": "topic://t"}`},
		{400, "POST /api/v1/receivers", `{"from": ""}`},
		{404, "POST /api/v1/receivers/nobody/ack?tag=1", ""},
		{409, "POST /api/v1/queues", `{"name": "q"}`},
		{400, "PATCH /api/v1/backlog?address=q", `{}`},
		{400, "GET /api/v1/messages?address=topic://t", ""},
		{400, "GET /api/v1/messages?address=q&cursor=99-1", ""},
		{404, "GET /api/v1/message?address=q&position=5-9", ""},
		{400, "GET /api/v1/queues?sort=colour", ""},
		{400, "GET /api/v1/queues?limit=0", ""},
		{404, "GET /api/v1/queues?group=nobody", ""},
		{400, "GET /api/v1/trace", ""},
		{405, "DELETE /api/v1/queues", ""},
		{404, "GET /api/v1/nothing", ""},
		{404, "POST /debug/actors/crash?path=/groups", ""},
	} {
		contains(t, b.expect(c.status, c.line, c.body), `"error"`)
	}
	same(t, "the queue", b.bodies("q"), "kept")
	same(t, "queues", get[admin.List[actors.BacklogInfo]](b, "/queues").Total, 1)
}

func TestMoveDeleteAndPurgeLeaveWhatIsInFlight(t *testing.T) {
	b := start(t, "policies: [{queue: small, max_count: 2}]")
	b.send(to("q"), "1", "2")
	third := b.send(to("q"), "3")
	b.send(to("q"), "4", "5", "6", "7")
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:s\ndestination:/queue/q\nack:client-individual\nactivemq.prefetchSize:1")
	b.await("q", 7, 1)
	worker.hear("MESSAGE")

	page := get[admin.Messages](b, "/messages", "address", "q")
	same(t, "by position", b.act("delete", "q", `{"positions": ["`+page.Items[1].Position+`"]}`), actors.Result{Count: 1})
	same(t, "by id", b.act("move", "q", `{"to": "other", "ids": ["`+third+`"]}`), actors.Result{Count: 1})
	same(t, "it keeps its id", get[admin.Messages](b, "/messages", "address", "other").Items[0].ID, third)
	same(t, "to a full queue", b.act("move", "q", `{"to": "small", "all": true}`),
		actors.Result{Count: 2, InFlight: 1, Skipped: 2, WhySkipped: "limit reached: queue://small may hold 2 messages"})
	same(t, "a limit", b.act("delete", "q", `{"all": true, "limit": 1}`), actors.Result{Count: 1, InFlight: 1})
	same(t, "the rest", b.act("purge", "q", ""), actors.Result{Count: 1, InFlight: 1})
	same(t, "who has it", get[admin.Messages](b, "/messages", "address", "q").Items[0].DeliveredTo, "worker")

	b.restart()
	same(t, "after a restart", b.bodies("q")+", "+b.bodies("other")+", "+b.bodies("small"), "1, 3, 4 5")
}

func TestRetryGoesBackToWhereItFailed(t *testing.T) {
	b := start(t, "")
	fussy := b.stomp("fussy")
	fussy.say("SUBSCRIBE\nid:s\ndestination:/topic/news\nactivemq.subscriptionName:s\nack:client-individual")
	fussy.say("SUBSCRIBE\nid:q\ndestination:/queue/q\nack:client-individual\nreceipt:r")
	fussy.hear("RECEIPT")
	b.away("other", "news")
	for _, destination := range []string{"topic://news", "q"} {
		m := to(destination)
		m.Properties = map[string]json.RawMessage{"_AMQ_DUPL_ID": []byte(`"once"`), "dlqSubscriber": []byte(`"session://other"`)}
		b.send(m, destination)
		fussy.take("NACK")
	}
	b.await(deadLetters, 2, 0)
	b.send(to(deadLetters), "stray")
	letter := get[admin.Messages](b, "/messages", "address", deadLetters).Items[0]
	same(t, "a dead letter", letter.Origin != "" && letter.Failure != "", true)

	same(t, "one origin", b.act("retry", deadLetters, `{"origin": "queue://q"}`), actors.Result{Count: 1})
	same(t, "it comes again", fussy.take("ACK"), "q")
	same(t, "the rest", b.act("retry", deadLetters, `{"all": true}`), actors.Result{Count: 1, Skipped: 1, WhySkipped: "it is not a dead letter"})
	same(t, "it comes again", fussy.take("NACK"), "topic://news")
	same(t, "the other subscriber", b.bodies("session://other"), "topic://news")

	b.await(deadLetters, 2, 0)
	contains(t, b.expect(http.StatusConflict, "DELETE "+query("/backlog", "address", "subscription://fussy:s"), ""), "in use")
	fussy.say("UNSUBSCRIBE\nid:s\nactivemq.subscriptionName:s\nreceipt:r")
	fussy.hear("RECEIPT")
	same(t, "with its subscriber gone", b.act("retry", deadLetters, `{"origin": "news"}`).WhySkipped, "subscription://fussy:s no longer subscribes to topic://news")
	same(t, "what stays", b.bodies(deadLetters), "stray topic://news")
}

func TestAPausedQueueTakesMessagesAndDeliversNone(t *testing.T) {
	b := start(t, "")
	b.expect(http.StatusCreated, "POST /api/v1/queues", `{"name": "q"}`)
	b.expect(http.StatusOK, "PATCH /api/v1/backlog?address=q", `{"paused": true}`)
	b.restart()
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client-individual")
	worker.say("SUBSCRIBE\nid:2\ndestination:/queue/marker\nack:client-individual")
	b.send(to("q"), "held")
	b.send(to("marker"), "marker")
	same(t, "first", worker.take("ACK"), "marker")
	b.expect(http.StatusOK, "PATCH /api/v1/backlog?address=q", `{"paused": false}`)
	same(t, "then", worker.take("ACK"), "held")
}

func TestCreatedTopicsAndSubscribersLast(t *testing.T) {
	b := start(t, "")
	b.expect(http.StatusCreated, "POST /api/v1/topics", `{"name": "quiet"}`)
	b.expect(http.StatusCreated, "POST /api/v1/subscribers", `{"client_id": "a:b", "name": "s", "topic": "news"}`)
	b.send(to("topic://news"), "early")
	b.restart()
	topics := get[admin.List[actors.TopicInfo]](b, "/topics").Items
	same(t, "topics", fmt.Sprint(topics), "[{default news news {1 1 0 0} false false} {default quiet quiet {0 0 0 0} false true}]")
	info := b.backlog("subscription://a%3Ab:s")
	same(t, "its names", info.Client+" "+info.Subscription, "a:b s")
	client := b.stomp("a:b")
	client.say("SUBSCRIBE\nid:1\ndestination:/topic/news\nactivemq.subscriptionName:s\nack:client")
	same(t, "what was kept for it", client.take("ACK"), "early")

	b.expect(http.StatusNoContent, "DELETE /api/v1/topics?name=quiet", "")
	b.restart()
	b.expect(http.StatusNoContent, "DELETE "+query("/backlog", "address", info.Address), "")
	same(t, "topics", get[admin.List[actors.TopicInfo]](b, "/topics").Total, 0)
}

func TestRetainedMessagesArePagedByTopic(t *testing.T) {
	b := start(t, "")
	for _, name := range []string{"c.1", "a.1", "b.2", "b.1"} {
		b.send(admin.NewMessage{To: "topic://" + name, Retain: true}, name)
	}
	first := get[admin.Messages](b, "/retained", "limit", "3")
	rest := get[admin.Messages](b, "/retained", "cursor", first.Next)
	same(t, "pages", fmt.Sprintln(len(first.Items), first.Items[2].Text, first.Total, rest.Items[0].Text, rest.Next), "3 b.2 4 c.1 \n")
	same(t, "found in MQTT's form", len(get[admin.Messages](b, "/retained", "search", "B/").Items), 2)
	same(t, "one", get[admin.Message](b, "/message", "address", "topic://a.1").Text, "a.1")
	b.expect(http.StatusNoContent, "DELETE /api/v1/retained?topic=a.1", "")
	b.expect(http.StatusNotFound, "GET /api/v1/message?address=topic://a.1", "")
}

func TestAReceiverThatVanishesLosesNothing(t *testing.T) {
	b := start(t, "")
	b.send(to("q"), "1", "2", "3")
	ctx, vanish := context.WithCancel(t.Context())
	defer vanish()
	response := b.open(ctx, "POST /api/v1/receivers", `{"from": "q"}`)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	next := func() admin.Received { return decoded[admin.Received](must(lines.ReadString('\n'))) }
	ack := "POST /api/v1/receivers/" + next().Receiver + "/ack?tag="
	same(t, "first", next().Message.Text, "1")
	b.expect(http.StatusNotFound, ack+"2", "")
	b.expect(http.StatusNoContent, ack+"1", "")
	same(t, "second", next().Message.Text, "2")
	vanish()
	b.await("q", 2, 0)
	left := get[admin.Messages](b, "/messages", "address", "q").Items
	same(t, "what is left", fmt.Sprintln(left[0].Text, left[0].Deliveries, left[1].Text, left[1].Deliveries), "2 1 3 0\n")
}

// fates gives the state and place of each copy of the messages that a trace finds.
func (b *broker) fates(pairs ...string) string {
	b.Helper()
	var all []string
	for _, story := range get[admin.Trace](b, "/trace", pairs...).Items {
		for _, fate := range story.Fates {
			all = append(all, strings.TrimSpace(fate.State+" "+fate.Address))
		}
	}
	return strings.Join(all, ", ")
}

func TestTheTraceTellsWhatBecameOfAMessage(t *testing.T) {
	b := start(t, "")
	b.away("sensor", "commands/#")
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client-individual")
	settled := b.send(to("q"), "x")
	worker.take("ACK")
	b.await("q", 0, 0)
	rejected := b.send(to("q"), "x")
	worker.take("NACK")
	b.await(deadLetters, 1, 0)
	delivered := b.send(to("q"), "x")
	worker.hear("MESSAGE")
	b.await("q", 1, 1)
	expired := b.send(admin.NewMessage{To: "brief", TTLMillis: 1, Persistent: new(false)}, "x")
	b.await("brief", 0, 0)
	waiting := b.send(admin.NewMessage{To: "topic://commands.reboot", Headers: admin.Headers{CorrelationID: "job-1"}}, "x")
	unrouted := b.send(to("topic://command.reboot"), "x")
	later := b.send(admin.NewMessage{To: "later", Properties: map[string]json.RawMessage{"AMQ_SCHEDULED_DELAY": []byte("3600000")}}, "x")

	lasting := func() {
		t.Helper()
		same(t, "rejected", b.fates("id", rejected), "dead-lettered queue://q, waiting queue://ActiveMQ.DLQ")
		same(t, "expired", b.fates("id", expired), "expired queue://brief")
		same(t, "scheduled", b.fates("id", later), "scheduled")
		for _, pairs := range [][]string{
			{"id", waiting}, {"correlation_id", "job-1"}, {"client", "sensor"}, {"destination", "commands/reboot"},
			{"destination", "topic://commands.>"}, {"destination", "session://sensor"}, {"client", "sensor", "destination", "commands/reboot"},
		} {
			same(t, fmt.Sprint(pairs), b.fates(pairs...), "waiting session://sensor")
		}
		same(t, "not both", b.fates("client", "sensor", "destination", "q"), "")
	}
	same(t, "settled", b.fates("id", settled), "settled queue://q")
	same(t, "delivered", b.fates("id", delivered), "delivered queue://q")
	same(t, "unrouted", b.fates("id", unrouted), "unrouted")
	same(t, "the worker's", len(get[admin.Trace](b, "/trace", "client", "worker").Items), 3)
	same(t, "cut short", get[admin.Trace](b, "/trace", "client", "worker", "limit", "2").Complete, false)
	lasting()
	b.restart()
	lasting()
	b.act("retry", deadLetters, `{"all": true}`)
	same(t, "retried", b.fates("id", rejected), "waiting queue://q")
}
