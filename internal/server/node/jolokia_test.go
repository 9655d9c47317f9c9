package node_test

import (
	"net/http"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestJolokiaCountsProducers(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	counts := func(bean, attribute, want string) {
		t.Helper()
		brokertest.Eventually(t, bean+" has the "+attribute+" "+want, func() bool {
			_, reply := call(t, b, "", http.MethodGet, "/api/jolokia/read/org.apache.activemq:type=Broker,brokerName=localhost"+bean+"/"+attribute, "")
			return strings.Contains(reply, `"value":`+want+",")
		})
	}
	sender := protocols[3].connect(t, b, login{}) // AMQP, whose client leaves a link open for each send
	ok(t, sender.send(queue("q"), "x"))
	ok(t, sender.send(queue("q"), "x"))
	ok(t, sender.send(topic("q"), "x"))
	counts(",destinationType=Queue,destinationName=q", "ProducerCount", "2")
	counts(",destinationType=Topic,destinationName=q", "ProducerCount", "1")
	counts("", "TotalProducerCount", "3")
	ok(t, sender.socket.Close())
	counts("", "TotalProducerCount", "0")
}
