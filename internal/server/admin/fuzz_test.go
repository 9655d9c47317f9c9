package admin_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/zap"

	"actormq/internal/server/node"
)

// fuzzOn starts one broker for all inputs, with a small quota for what they leave behind. It returns that broker for each input's test.
func fuzzOn(f *testing.F) func(*testing.T) *broker {
	n := must(node.Start(configure(f, "quota: {max_disk: 4MB, max_message_rate: 10000}\nwhen_full: refuse\n"), zap.NewNop()))
	f.Cleanup(func() {
		if err := n.Stop(context.Background()); err != nil {
			f.Error(err)
		}
	})
	return func(t *testing.T) *broker { return &broker{T: t, Node: n} }
}

// FuzzRequests holds that any query and body get an answer that openapi.yaml describes, and never an internal error.
func FuzzRequests(f *testing.F) {
	routes := []string{
		"POST /messages", "GET /messages", "GET /message", "GET /message/body", "POST /messages/move", "POST /messages/retry", "POST /messages/delete",
		"POST /queues", "GET /queues", "POST /subscribers", "GET /subscribers", "PATCH /backlog", "DELETE /backlog",
		"POST /topics", "GET /topics", "GET /retained", "GET /trace", "GET /clients", "GET /actors",
	}
	const everyParameter = "address=q&selector=n>1&cursor=0-1&position=0-1&limit=2&offset=1&preview=9&search=q&sort=-pending&destination=q&depth=2"
	bodies := map[string][]string{
		"POST /messages": {
			`{"to":"q","body":"a","priority":9,"ttl_ms":60000,"correlation_id":"c","reply_to":"mqtt://a/b","properties":{"n":2,"x":0.5,"on":true,"s":"t"}}`,
			`{"to":"mqtt://a/b","body":"/w==","body_encoding":"base64","retain":true,"persistent":false}`,
		},
		"POST /messages/move": {`{"selector":"n = 3","to":"/queue/r"}`}, "POST /messages/retry": {`{"positions":["0-9"]}`}, "POST /messages/delete": {`{"positions":["0-8"]}`},
		"POST /queues": {`{"name":"r"}`}, "POST /topics": {`{"name":"t"}`}, "PATCH /backlog": {`{"paused":true}`},
		"POST /subscribers": {`{"client_id":"c","name":"d","topic":"t.>","selector":"n > 1"}`},
	}
	for i, route := range routes {
		for _, body := range append(bodies[route], "") {
			f.Add(uint8(i), everyParameter, body)
		}
	}
	on := fuzzOn(f)
	f.Fuzz(func(t *testing.T, route uint8, parameters, body string) {
		values, _ := url.ParseQuery(parameters) // what is well-formed stays
		line := strings.Replace(routes[int(route)%len(routes)], " ", " /api/v1", 1) + "?" + values.Encode()
		if status, reply := on(t).call(line, body); status == http.StatusInternalServerError || status == http.StatusServiceUnavailable {
			t.Fatalf("%s: %d %s", line, status, reply)
		}
	})
}

// FuzzJolokia holds that a read, in a body or in a path, gets a value or an error as Jolokia gives them.
func FuzzJolokia(f *testing.F) {
	const bean = "org.apache.activemq:type=Broker,brokerName=localhost"
	f.Add(`{"type":"read","mbean":"`+bean+`","attribute":["Uptime","Slave"]}`, "read/"+bean+",service=Health/CurrentStatus")
	f.Add(`[{"type":"version"},{"type":"exec"},{"type":"READ","mbean":"`+bean+`,destinationType=*,destinationName=a*b","attribute":"QueueSize"}]`,
		"read/"+bean+",destinationType=Queue,destinationName=a!/b/Name,Paused")
	f.Add(`{"type":"search","mbean":"*:destinationName=a?b,*"}`, "list/org.apache.activemq/type=Broker,brokerName=localhost/attr")
	on := fuzzOn(f)
	f.Fuzz(func(t *testing.T, body, path string) {
		b := on(t)
		b.call("POST /api/v1/queues", `{"name":"a/b"}`)
		for _, line := range []string{"POST /api/jolokia", "GET /api/jolokia/" + strings.ReplaceAll(url.PathEscape(path), "%2F", "/")} {
			status, reply := b.call(line, body)
			if status >= http.StatusInternalServerError {
				t.Fatalf("%s: %d %s", line, status, reply)
			} else if status != http.StatusOK {
				continue
			}
			if !strings.HasPrefix(reply, "[") {
				reply = "[" + reply + "]"
			}
			for _, answer := range decoded[[]map[string]json.RawMessage](reply) {
				if ok := string(answer["status"]) == "200"; answer["request"] == nil || ok != (answer["value"] != nil) || ok == (answer["error"] != nil) {
					t.Fatalf("%s: %s", line, reply)
				}
			}
		}
	})
}

// FuzzREST holds that a form is refused with a reason, or else sent; and that the message is then in its queue, under the id that was given.
func FuzzREST(f *testing.F) {
	for _, seed := range []string{"body=a&JMSPriority=9&n=1&Set-Cookie=%0A", "JMSReplyTo=topic://r&JMSXGroupSeq=2", "body=%zz", `{"a":"b=c"}`, "a=1&a=2"} {
		f.Add(seed)
	}
	on := fuzzOn(f)
	f.Fuzz(func(t *testing.T, fields string) {
		b := on(t)
		response, err := http.DefaultTransport.RoundTrip(b.restRequest(t.Context(), "POST ?destination=queue://q", fields, form))
		same(t, "the request", err, nil)
		defer response.Body.Close()
		if response.StatusCode >= http.StatusInternalServerError {
			t.Fatal(response.Status)
		}
		plain, _ := url.QueryUnescape(fields)
		staysAway := strings.Contains(plain, "AMQ_") || strings.Contains(plain, "JMSTimeToLive") || strings.Contains(plain, "unsubscribe")
		if response.StatusCode == http.StatusOK && !staysAway {
			same(t, "the id", b.rest(200, "GET /q?type=queue&readTimeout=0", "").Get("id"), response.Header.Get("messageID"))
		}
		b.call("POST /api/v1/messages/purge?address=q", "")
	})
}
