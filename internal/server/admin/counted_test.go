package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/testkit/brokertest"
)

func with(m admin.NewMessage, name string, value int) admin.NewMessage {
	m.Properties = map[string]json.RawMessage{name: json.RawMessage(fmt.Sprint(value))}
	return m
}

func TestAnActionTakesOnlyWhatWasCounted(t *testing.T) {
	b := start(t, "")
	b.expect(http.StatusCreated, "POST /api/v1/queues", `{"name": "q"}`)
	count := func(pairs ...string) actors.Count {
		return get[actors.Count](b, "/messages/count", append(pairs, "address", "q")...)
	}
	purge := func(through string) string {
		return "POST " + query("/messages/purge", "address", "q", "through", through)
	}
	empty := count()
	b.send(with(to("q"), "n", 1), "a", "b")
	b.send(to("q"), "c", "d")
	all, matching := count(), count("selector", "n = 1")
	same(t, "the counts", fmt.Sprint(empty.Count, all.Count, matching.Count, matching.Looked), "0 4 2 4")
	b.send(with(to("q"), "n", 1), "late")
	same(t, "counted again", count("selector", "n = 1", "through", all.Through).Count, 2)

	contains(t, b.expect(http.StatusOK, purge(empty.Through), ""), `"count":0`)
	same(t, "moved", b.act("move", "q", `{"selector": "n = 1", "to": "r", "through": "`+matching.Through+`"}`).Count, 2)
	contains(t, b.expect(http.StatusConflict, "DELETE "+query("/backlog", "address", "q", "through", all.Through), ""), "more messages have come")
	contains(t, b.expect(http.StatusOK, purge(all.Through), ""), `"count":2`)
	contains(t, b.expect(http.StatusOK, purge(all.Through), ""), `"count":0`)
	same(t, "left", b.bodies("q"), "late")
	info := b.backlog("q")
	same(t, "dequeued adds up", fmt.Sprint(info.Dequeued, info.Acknowledged+info.DeadLettered+info.Removed), "4 4")

	b.expect(http.StatusNoContent, "DELETE "+query("/backlog", "address", "q", "through", count().Through), "")
	b.send(to("q"), "anew")
	contains(t, b.expect(http.StatusConflict, purge(all.Through), ""), "made anew")
	contains(t, b.expect(http.StatusBadRequest, purge("1.2.3"), ""), "no count gave")
	same(t, "the new queue's", b.bodies("q"), "anew")
}

func TestOnlyTheRetainedMessageThatWasShownIsCleared(t *testing.T) {
	b := start(t, "")
	m := admin.NewMessage{To: "topic://t", Retain: true}
	old, fresh := b.send(m, "old"), b.send(m, "new")
	b.expect(http.StatusConflict, "DELETE "+query("/retained", "topic", "t", "id", old), "")
	b.expect(http.StatusConflict, "DELETE "+query("/topics", "name", "t", "retained_id", "none"), "")
	b.expect(http.StatusNoContent, "DELETE "+query("/retained", "topic", "t", "id", fresh), "")
	b.expect(http.StatusNotFound, "DELETE "+query("/retained", "topic", "t", "id", fresh), "")
	contains(t, b.expect(http.StatusCreated, "POST /api/v1/messages", `{"to": "topic://t", "retain": true}`), `"clears_retained":true`)
	b.expect(http.StatusNoContent, "DELETE "+query("/topics", "name", "t", "retained_id", "none"), "")
}

// walk reads a list of all groups to its end.
func (b *broker) walk(path, limit string, pairs ...string) string {
	var all []string
	for cursor := ""; ; {
		page := get[admin.Messages](b, path, append(pairs, "limit", limit, "cursor", cursor)...)
		for _, m := range page.Items {
			all = append(all, m.Group+"/"+m.Text)
		}
		if cursor = page.Next; cursor == "" {
			return fmt.Sprint(page.Total, " ", strings.Join(all, " "))
		}
	}
}

func TestScheduledAndRetainedMessagesOfAllGroups(t *testing.T) {
	b := start(t, "groups: {a: {}, b: {}, c: {}}\nadmins: {root: {password: secret}, ann: {password: secret, group: a}}").as("root")
	for _, place := range []string{"a/1", "a/2", "a/3", "c/1", "default/1"} {
		group, body, _ := strings.Cut(place, "/")
		b.expect(http.StatusCreated, "POST /api/v1/messages?group="+group, `{"to": "topic://t`+body+`", "retain": true, "body": "`+body+`"}`)
		b.expect(http.StatusCreated, "POST /api/v1/messages?group="+group, `{"to": "q`+body+`", "body": "`+body+`", "properties": {"AMQ_SCHEDULED_DELAY": 3600000}}`)
	}
	for _, limit := range []string{"1", "2", "3", "4", "100"} {
		same(t, "retained", b.walk("/retained", limit, "all_groups", "true"), "5 a/1 a/2 a/3 c/1 default/1")
		same(t, "scheduled", b.walk("/scheduled", limit), "5 a/1 a/2 a/3 c/1 default/1")
	}
	same(t, "unless asked", b.walk("/retained", "2"), "1 default/1")
	same(t, "by destination", b.walk("/scheduled", "1", "address", "q1"), "5 a/1 c/1 default/1")
	same(t, "a group's operator", b.as("ann").walk("/scheduled", "2")+b.as("ann").walk("/retained", "2", "all_groups", "true"), "3 a/1 a/2 a/33 a/1 a/2 a/3")
	b.as("ann").expect(http.StatusNotFound, "POST /api/v1/scheduled/cancel?group=c", `{"all": true}`)

	first := get[admin.Messages](b, "/scheduled", "group", "a").Items[0]
	same(t, "its body", b.expect(http.StatusOK, "GET "+query("/scheduled/message/body", "group", "a", "position", first.Position), ""), "1")
	for _, choice := range []string{`{}`, `{"positions": ["1"]}`, `{"address": "session://x"}`, `{"selector": "("}`, `{"all": true, "limit": 1}`} {
		b.expect(http.StatusBadRequest, "POST /api/v1/scheduled/cancel?group=a", choice)
	}
	b.expect(http.StatusBadRequest, "POST /api/v1/scheduled/cancel?group=a&address=q1", `{"all": true}`)
	contains(t, b.expect(http.StatusOK, "POST /api/v1/scheduled/cancel?group=a", `{"ids": ["`+first.ID+`"]}`), `"count":1`)
	b.expect(http.StatusNotFound, "GET "+query("/scheduled/message", "group", "a", "position", first.Position), "")
	fates := get[admin.Trace](b, "/trace", "group", "a", "id", first.ID).Items[0].Fates
	same(t, "its one fate", fmt.Sprintf("%d %s: %s", len(fates), fates[0].State, fates[0].Detail), "1 deleted: operator root cancelled it")

	response := b.open(t.Context(), "DELETE /api/v1/backlog?group=a&address=q2", "")
	_ = response.Body.Close()
	same(t, "what will bring the queue back", response.Header.Get("Scheduled-Messages"), "1")
	b.expect(http.StatusNoContent, "DELETE /api/v1/backlog?group=a&address=q3&scheduled=cancel", "")
	same(t, "left", b.walk("/scheduled", "9"), "3 a/2 c/1 default/1")
}

func TestARetryThatWaitsIsToldApartFromWhatAConsumerHas(t *testing.T) {
	b := start(t, "policies: [{queue: q, retry_on_nack: true, retry_delay: 1h, retry_max_delay: 1h}]")
	b.send(to("q"), "a", "b")
	p := b.stomp("app")
	p.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client-individual")
	p.take("NACK")
	brokertest.Eventually(t, "one waits for its retry", func() bool { info := b.backlog("q"); return info.Retrying == 1 && info.InFlight == 2 })
	contains(t, b.expect(http.StatusOK, "GET /metrics", ""), `queue_in_flight_messages{group="default",queue="q"} 2`, `actormq_retrying_messages{group="default"} 1`)
	same(t, "purged", b.act("purge", "q", ""), actors.Result{Count: 1, InFlight: 1})
	brokertest.Eventually(t, "none waits", func() bool { info := b.backlog("q"); return info.Retrying == 0 && info.InFlight == 1 })
}

func TestWhatCannotBeDeletedSaysSo(t *testing.T) {
	b := start(t, "")
	b.device("online", "only/subscribed")
	b.away("offline", "x")
	same(t, "online", b.backlog("session://online").WhyKept, "disconnect its clients first")
	same(t, "offline", b.backlog("session://offline").WhyKept, "")
	b.send(to("topic://x"), "1")
	topics := get[admin.List[actors.TopicInfo]](b, "/topics", "sort", "name").Items
	same(t, "the topics", fmt.Sprint(topics[0].Name, topics[0].Deletable, topics[1].Deletable), "only.subscribedfalse true")
}

func TestSlipsInASelectorGetAHint(t *testing.T) {
	b := start(t, "")
	b.send(to("q"), "x")
	for selector, want := range map[string]string{
		`id = "19876"`: `write '19876'`, `order-ref = 'a'`: `write "order-ref"`, `region = north`: `write 'north'`, `"19876"`: `JMSCorrelationID = '19876'`,
		`order-ref`: `JMSCorrelationID = 'order-ref'`, `19876`: `JMSCorrelationID = '19876'`, `id IN ("a")`: `write 'a'`,
		`"order-ref" = 'a-b = "c"'`: "", `a - b > 1 AND c = TRUE`: "", `hyphenated_props:order-ref = 1`: "", `urgent`: "", `a <= b`: "",
	} {
		_, reply := b.call("GET "+query("/messages", "address", "q", "selector", selector), "")
		answer := decoded[struct{ Hint, Error string }](reply)
		if got := answer.Hint + answer.Error; !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
	}
}

func TestADeadLettersCauseIsPutOnOneLine(t *testing.T) {
	b := start(t, "")
	const policy = " exceeds redelivery policy limit:RedeliveryPolicy {destination = null, maximumRedeliveries = 6}"
	for cause, want := range map[string]string{
		"java.lang.Throwable: Delivery[7]" + policy + ", cause:java.io.IOException: no stock\n\tat a.B": "java.io.IOException: no stock (delivery 7 was past the client's limit)",
		"java.lang.Throwable: Delivery[7]" + policy + ", cause:null":                                    "the consumer kept rolling it back (delivery 7 was past the client's limit)",
		"Dispatch[2] to ID:a:1" + policy:                                                                "the consumer kept rolling it back (delivery 2 was past the client's limit)",
		"the message expired":                                                                           "the message expired",
	} {
		m := to("q")
		m.Properties = map[string]json.RawMessage{"dlqDeliveryFailureCause": must(json.Marshal(cause))}
		b.send(m, "x")
		items := get[admin.Messages](b, "/messages", "address", "q").Items
		same(t, cause, items[len(items)-1].FailureSummary, want)
	}
}

// scheduleAndCancel works through two nodes that do not lead the group a. What it returns is for after that leader has left.
func scheduleAndCancel(t *testing.T, one, another *broker) func() {
	schedule := func(group, body string) {
		one.expect(http.StatusCreated, "POST /api/v1/messages?group="+group, `{"to": "`+body+`", "body": "`+body+`", "properties": {"AMQ_SCHEDULED_DELAY": 3600000}}`)
	}
	for _, group := range []string{"a", "b", "default"} {
		schedule(group, "x")
		schedule(group, "y")
	}
	same(t, "all nodes' scheduled messages", another.walk("/scheduled", "3"), "6 a/x a/y b/x b/y default/x default/y")
	contains(t, another.expect(http.StatusOK, "POST /api/v1/scheduled/cancel?group=a", `{"address": "x"}`), `"count":1`)
	counted := get[actors.Count](one, "/scheduled/count", "group", "a")
	return func() {
		schedule("a", "z")
		same(t, "at the new leader", another.walk("/scheduled", "3", "group", "a"), "2 a/y a/z")
		contains(t, one.expect(http.StatusOK, "POST /api/v1/scheduled/cancel?group=a", `{"all": true, "through": "`+counted.Through+`"}`), `"count":1`)
		same(t, "what was not counted", another.walk("/scheduled", "3", "group", "a"), "1 a/z")
	}
}

func TestANameThatIsGivenTwiceIsRefused(t *testing.T) {
	b := start(t, "")
	contains(t, b.expect(http.StatusBadRequest, "POST /api/v1/messages", `{"to": "q", "properties": {"a": 1, "b": 2, "\u0061": 3}}`), `\"a\" twice`)
	b.expect(http.StatusCreated, "POST /api/v1/messages", `{"to": "q", "body": "to", "properties": {"to": "to", "body": 1}}`)
	b.expect(http.StatusBadRequest, "POST /api/v1/messages/delete?address=q", `{"all": true, "ids": ["x", "x"], "selector": "a = 1", "selector": ""}`)
	same(t, "pending", b.backlog("q").Pending, 1)
}
