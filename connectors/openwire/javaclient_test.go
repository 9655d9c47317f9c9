package openwire

import (
	"bytes"
	"testing"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// connectAs logs in as this release of the Java client.
func connectAs(t *testing.T, address, release string) *peer {
	p := dial(t, address).greet(message.Property{Name: "ProviderVersion", Value: message.StringValue(release)})
	p.name = "a"
	p.call(&codec.ConnectionInfo{Connection: p.id(codec.TypeConnectionID, 0), ClientID: p.name})
	return p
}

func TestRollbacksInTheClientAreCountedOnce(t *testing.T) {
	for release, reportsFirst := range map[string]bool{"": false, "5.16.8": false, "5.17.2": false, "5.17.3": true, "5.19.9": true, "6.4.0-SNAPSHOT": true} {
		t.Run(release, func(t *testing.T) {
			p := connectAs(t, start(t), release)
			p.send("q", "m")
			for _, earlier := range []int32{0, 2, 4} {
				consumer := p.consume("q", 1)
				got := p.expect("m")
				wantRedeliveries(t, got, earlier)
				for rollback := range int32(2) {
					tx := p.localTransaction()
					p.within(tx, ackOf(codec.AckStandard, got...))
					if p.call(step(tx, codec.Rollback)); reportsFirst || earlier+rollback > 0 {
						p.post(ackOf(codec.AckRedelivered, got...))
					}
				}
				p.call(&codec.RemoveInfo{Object: consumer, LastDelivered: got[0].Message.ID.BrokerSequence})
			}
		})
	}
}

func TestEachReleaseGetsEmojiInTheFormItReads(t *testing.T) {
	rocket := message.StringValue("🚀")
	for _, test := range []struct {
		place         string
		item          message.Property
		before, since bool // whether it is plain
	}{
		{"a value", message.Property{Name: "k", Value: rocket}, true, true},
		{"a name", message.Property{Name: rocket.Text, Value: message.BoolValue(true)}, false, true},
		{"a list", message.Property{Name: "k", Value: message.Value{Kind: message.List, Items: message.Properties{{Value: rocket}}}}, false, false},
		{"a nested name", message.Property{Name: "k", Value: message.Value{Kind: message.Map, Items: message.Properties{{Name: rocket.Text}}}}, false, true},
	} {
		for release, later := range map[string]bool{"5.9.1": false, "5.19.7": false, "5.19.8": true, "5.19.10": true, "6.2.6": false, "6.2.7": true, "6.4.0": true} {
			p := connectAs(t, start(t), release)
			p.consume("q", 1)
			m := p.text("q", "", test.item)
			m.Kind, m.Content = codec.TypeMapMessage, m.Properties
			p.call(m)
			got, want := next[*codec.MessageDispatch](p).Message, later && test.since || !later && test.before
			if bytes.Contains(got.Properties, []byte(rocket.Text)) != want || bytes.Contains(got.Content, []byte(rocket.Text)) != want {
				t.Errorf("in %s, %s got %q and %q", test.place, release, got.Properties, got.Content)
			}
		}
	}
}

func TestOtherClientsHaveNoHabits(t *testing.T) {
	options := message.Properties{{Name: "ProviderName", Value: message.StringValue("ActiveMQ-CPP")}, {Name: "ProviderVersion", Value: message.StringValue("6.4.0")}}
	if got := habitsOf(options); got != (habits{dialect: javadata.ModifiedUTF8}) {
		t.Errorf("got %+v", got)
	}
}
