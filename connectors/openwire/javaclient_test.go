package openwire

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// connectAs logs in as this release of the Java client.
func connectAs(t *testing.T, address, name, release string) *peer {
	p := dial(t, address).greet(message.Property{Name: "ProviderVersion", Value: message.StringValue(release)})
	p.name = name
	p.call(&codec.ConnectionInfo{Connection: p.id(codec.TypeConnectionID, 0), ClientID: p.name})
	return p
}

func TestRollbacksInTheClientAreCountedOnce(t *testing.T) {
	for release, reportsFirst := range map[string]bool{"": false, "5.16.8": false, "5.17.2": false, "5.17.3": true, "5.19.9": true, "6.4.0-SNAPSHOT": true} {
		t.Run(release, func(t *testing.T) {
			p := connectAs(t, start(t), "a", release)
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
	early, late := []string{"5.9.1", "5.19.7", "6.2.6"}, []string{"5.19.12", "6.3.3", "6.4.0"}
	middle := []string{"5.19.8", "5.19.10", "6.2.7", "6.2.10", "6.3.0", "6.3.2"}
	all := slices.Concat(early, middle, late)
	listOf := func(v message.Value) message.Value {
		return message.Value{Kind: message.List, Items: message.Properties{{Value: v}}}
	}
	address := start(t)
	for _, test := range []struct {
		place   string
		item    message.Property
		plainIn []string
	}{
		{"a value", message.Property{Name: "k", Value: rocket}, all},
		{"a name", message.Property{Name: rocket.Text, Value: message.BoolValue(true)}, slices.Concat(middle, late)},
		{"a list", message.Property{Name: "k", Value: listOf(rocket)}, middle},
		{"a list in a list", message.Property{Name: "k", Value: listOf(listOf(rocket))}, middle},
		{"a long text in a list", message.Property{Name: "k", Value: listOf(message.StringValue(strings.Repeat(rocket.Text, 3000)))}, nil},
		{"a nested name", message.Property{Name: "k", Value: message.Value{Kind: message.Map, Items: message.Properties{{Name: rocket.Text}}}}, slices.Concat(middle, late)},
	} {
		for _, release := range all {
			name := test.place + " " + release
			p := connectAs(t, address, name, release)
			p.consume(name, 1)
			m := p.text(name, "", test.item)
			m.Kind, m.Content = codec.TypeMapMessage, m.Properties
			p.call(m)
			got, want := next[*codec.MessageDispatch](p).Message, slices.Contains(test.plainIn, release)
			if bytes.Contains(got.Properties, []byte(rocket.Text)) != want || bytes.Contains(got.Content, []byte(rocket.Text)) != want {
				t.Errorf("in %s, %s got %.60q and %.60q", test.place, release, got.Properties, got.Content)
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
