package stomp

import (
	"strings"
	"testing"

	"actormq/connectors/conn/conntest"
	"actormq/internal/testkit/brokertest"
)

func TestRealBrokerChecksLoginsAndKeepsWhatItConfirmed(t *testing.T) {
	broker := brokertest.Start(t, brokertest.Config(t, "groups: {acme: {users: {app: {password: open-sesame}}}}"))
	refused := backend{conntest.Dial(t, broker.STOMP)}.send("CONNECT login:acme:app passcode:not-sesame " + as12)
	refused.expect("ERROR")
	refused.expectClose()

	const login = as12 + " login:acme:app passcode:open-sesame client-id:app"
	const durable = "SUBSCRIBE id:s destination:/topic/t.* activemq.subscriptionName:d"
	const send = "SEND destination:/topic/t.1 persistent:true _AMQ_DUPL_ID:once | private"
	connect(t, broker.STOMP, login).call(durable, "UNSUBSCRIBE id:s", send)
	broker.Restart()
	b := connect(t, broker.STOMP, login).call(send, "SEND destination:/topic/t.2 persistent:true | next")
	b.send(durable).expect("MESSAGE destination:/topic/t.1 | private", "MESSAGE | next")
	broker.Stop()
	b.expect("ERROR | the broker is shutting down")
	if log := broker.Log(); strings.Contains(log, "sesame") || strings.Contains(log, "private") {
		t.Error("a password or a body is in the log")
	}
}
