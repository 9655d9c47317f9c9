package compat

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"

	"actormq/connectors/openwire/codec"
)

// newGroup makes a group with the user app, and returns that user's STOMP login.
func (w *world) newGroup(name, settings string) []string {
	w.call("POST /api/v1/groups", fmt.Sprintf(`{"name": %q, %s}`, name, settings))
	w.call("POST /api/v1/groups/"+name+"/users", `{"name": "app", "password": "secret"}`)
	return appOf(name)
}

func appOf(group string) []string { return []string{"login:" + group + ":app", "passcode:secret"} }

var routedMessages = exhibit{
	name: "a routed XA branch, and remembered selectors",
	early: func(w *world) {
		app := w.newGroup("routed", `"routes": [{"queue": "in", "to": ["queue://copy"], "forward_only": true}],
			"virtual_topics": [{"topic": "VirtualTopic.>", "selector_aware": true, "remember_selectors": true}]`)
		w.stomp(app...).subscribe("/queue/Consumer.a.VirtualTopic.t", "selector:colour = 'red'").leave()
		c := w.openWireAs("router", "routed:app", "secret")
		sent := c.text(1, "in", "routed")
		sent.Transaction = branch
		c.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.Begin})
		c.ask(sent)
		c.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.End})
		c.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.Prepare})
	},
	check: func(w *world) {
		w.call("PATCH /api/v1/groups/routed", `{"routes": []}`)
		w.openWireAs("manager", "routed:app", "secret").ask(&codec.TransactionInfo{Transaction: branch, Step: codec.CommitTwoPhase})
		c := w.stomp(appOf("routed")...)
		c.send("/topic/VirtualTopic.t", "blue", "colour:blue")
		c.send("/topic/VirtualTopic.t", "red", "colour:red")
		w.stomp(appOf("routed")...).subscribe("/queue/copy").take("routed")
		w.stomp(appOf("routed")...).holds("/queue/in")
		c.holds("/queue/Consumer.a.VirtualTopic.t", "red")
	},
}

// nowhere is a port on which nothing listens.
const nowhere = "127.0.0.1:1"

func bridgesTo(broker, endpoint string) string {
	return fmt.Sprintf(`"bridges": [{"name": "far", "url": "mqtt://%s", "in": ["mqtt://down/#"]}, {"name": "hook", "url": "http://%s", "out": ["topic://up"]}]`, broker, endpoint)
}

// bridgeClientID points the bridges at servers of the test's, and returns the client id under which "far" logs in.
func (w *world) bridgeClientID(endpoint string) string {
	far := must(net.Listen("tcp", "127.0.0.1:0"))
	defer far.Close()
	w.call("PATCH /api/v1/groups/bridged", "{"+bridgesTo(far.Addr().String(), endpoint)+"}")
	socket, login := must(far.Accept()), make([]byte, 1024)
	defer socket.Close()
	must(socket.Read(login))
	w.call("PATCH /api/v1/groups/bridged", "{"+bridgesTo(nowhere, endpoint)+"}")
	return string(regexp.MustCompile(`actormq-bridged-far-\w{8}`).Find(login))
}

var bridgeBacklog = exhibit{
	name: "a bridge's backlog, with its sender, and its client id",
	early: func(w *world) {
		c := w.stomp(append(w.newGroup("bridged", bridgesTo(nowhere, nowhere)), "client-id:sensor")...)
		c.send("/topic/up", "reading")
		c.send("/queue/bridge.id", w.bridgeClientID(nowhere))
	},
	check: func(w *world) {
		senders := make(chan string, 16)
		endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			senders <- r.Header.Get("ActorMQ-User") + " as " + r.Header.Get("ActorMQ-Client-Id")
		}))
		defer endpoint.Close()
		id := w.bridgeClientID(endpoint.Listener.Addr().String())
		w.contains(id, "actormq-")
		w.stomp(appOf("bridged")...).holds("/queue/bridge.id", id)
		w.equal("the sender", <-senders, "app as sensor")
	},
}
