package node_test

import (
	"testing"

	"actormq/internal/testkit/brokertest"
)

const ruled = `
users:
  root: {password: secret}
  other: {password: secret}
  app:
    password: secret
    rules:
      - {allow: all, mqtt: "open/#"}
      - {deny: read, mqtt: "open/private/#"}
      - {allow: all, topic: own.%u.%c}
      - {allow: all, queue: mine.>}
      - {allow: [read, write], queue: fixed.>}
      - {allow: all, queue: Consumer.app.>}
      - {allow: read, topic: VirtualTopic.open}
`

func TestRulesHoldInEveryProtocol(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, ruled))
	root := stomp.connect(t, b, login{user: "root"})
	eachProtocol(t, func(t *testing.T, p protocol) {
		app := func() *client { return p.connect(t, b, login{user: "app"}) } // a refusal ends a STOMP connection
		refused(t, app().send(topic("closed"), "x"), denied...)
		refused(t, app().subscribe(topic("closed.>")), denied...)
		refused(t, app().subscribe(topic("open.private.x")), denied...)

		wide := p.connect(t, b, login{user: "app", clientID: p.name}, topic(">"))
		for _, name := range []string{"closed", "open.private.x", "own.app.another", "open.x"} {
			ok(t, root.send(topic(name), name))
		}
		ok(t, wide.send(topic("own.app."+p.name), "own"))
		wide.expect(t, "open.x", "own")

		if p.name != "mqtt" {
			refused(t, app().subscribe(queue("closed")), denied...)
			refused(t, app().send(queue("fixed."+p.name), "x"), denied...)
			ok(t, root.send(queue("fixed."+p.name), "x"))
			ok(t, app().send(queue("fixed."+p.name), "x"))
		}
		_, err := p.try(t, b, login{user: "other", clientID: p.name})
		refused(t, err, denied...)
		ok(t, root.send(topic("open.x"), "still here"))
		wide.expect(t, "still here")
	})
}

func TestRulesCoverWillsRetainedMessagesAndStoredSessions(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, ruled))
	root := mqtt.connect(t, b, login{user: "root"})
	refused(t, errorOf(mqtt.try(t, b, login{user: "app", will: "closed"})), denied...)
	for _, name := range []string{"closed", "open.private.x", "open.x"} {
		ok(t, root.send(topic(name), retainedPrefix+name))
	}
	app := mqtt.connect(t, b, login{user: "app", clientID: "phone", stored: true, will: "open/will"}, topic(">"))
	refused(t, app.send(topic("closed"), retainedPrefix+"forged"), denied...)
	ok(t, app.send(topic("open.x"), "marker"))
	app.expect(t, retainedPrefix+"open.x", "marker")

	watcher := mqtt.connect(t, b, login{user: "root"}, topic("closed"), topic("open.will"))
	watcher.expect(t, retainedPrefix+"closed")
	_ = app.socket.Close()
	watcher.expect(t, "will")
	for _, stored := range []bool{true, false} {
		refused(t, errorOf(mqtt.try(t, b, login{user: "other", clientID: "phone", stored: stored})), denied...)
	}
	ok(t, root.send(topic("closed"), "hidden"))
	ok(t, root.send(topic("open.x"), "last"))
	app = mqtt.connect(t, b, login{user: "app", clientID: "phone", stored: true})
	for body := ""; body != "last"; { // what it had not acknowledged comes again
		if body = await(t, app.inbox, "the backlog"); body == "hidden" {
			t.Fatal("the stored session was given what its user may not read")
		}
	}
}

func TestRulesCoverCompositeAndVirtualDestinations(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, ruled))
	root := stomp.connect(t, b, login{user: "root"}, queue("closed"))
	for _, p := range []protocol{stomp, openWire} {
		app := func() *client { return p.connect(t, b, login{user: "app"}) }
		mine := "mine." + p.name
		both := queue(mine + ",queue://closed")
		refused(t, app().send(both, "half"), denied...)
		refused(t, app().subscribe(both), denied...)
		refused(t, app().subscribe(queue("Consumer.app.VirtualTopic.closed")), denied...)
		refused(t, app().subscribe(queue("Consumer.app.VirtualTopic.>")), denied...)
		refused(t, app().send(topic("VirtualTopic.open"), "x"), denied...)

		reader := p.connect(t, b, login{user: "app"}, queue(mine), queue("Consumer.app.VirtualTopic.open"))
		ok(t, root.send(both, "whole"))
		root.expect(t, "whole")
		reader.expect(t, "whole")
		if p.name == "stomp" { // the queue's one reader so far
			ok(t, root.send(topic("VirtualTopic.open"), "virtual"))
			reader.expect(t, "virtual")
		}
	}
}
