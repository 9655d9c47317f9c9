package connectors_test

import (
	"testing"

	"actormq/actors"
	"actormq/connectors/conn/conntest"
)

func TestEveryReceiverGetsTheBrokersUserIDAndNoClaim(t *testing.T) {
	for _, asked := range []bool{false, true} {
		eachClient(t, func(t *testing.T, sender client) {
			broker := conntest.Simulate(t, actors.Settings{SetUserID: asked})
			broker.Identity.User = "annabel"
			var readers []*conntest.Wire
			for _, c := range clients {
				readers = append(readers, c.connect(broker, c.subscribe))
			}
			picky := named("stomp").connect(broker, []byte("SUBSCRIBE\nid:1\ndestination:/topic/t\nselector:JMSXUserID IN ('annabel', 'admin')\n\n\x00"))
			sender.connect(broker, sender.publish("hello", property("JMSXUserID", "admin")))
			for i, w := range readers {
				if !has(w, "hello") || has(w, "admin") || has(w, "annabel") != asked {
					t.Errorf("%s got %q", clients[i].name, w.In)
				}
			}
			if has(picky, "hello") != asked {
				t.Errorf("the selector got %q", picky.In)
			}
		})
	}
}
