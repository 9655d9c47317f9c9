package openwire

import (
	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// subjectOf returns the data structure that ActiveMQ gives an advisory: the command, or the message, that it is about.
func subjectOf(advisory *message.Message, dialect javadata.Dialect) codec.Command {
	e := event(advisory.Head().Properties)
	about := readable(message.ParseDestination(e.text(message.AdvisedDestination), message.Queue))
	switch removed := e.text(message.AdvisedEvent) == message.Removed; {
	case advisory.To.Name == actors.ConnectionAdvisory:
		return e.connection()
	case e.has(message.AdvisedConsumer) && removed:
		return &codec.RemoveInfo{Object: e.id(message.AdvisedConsumer, codec.TypeConsumerID)}
	case e.has(message.AdvisedConsumer):
		return &codec.ConsumerInfo{
			Consumer: e.id(message.AdvisedConsumer, codec.TypeConsumerID), From: about, Selector: e.text(message.AdvisedSelector), SubscriptionName: e.text(message.AdvisedSubscription),
			Prefetch: int32(e.number(message.AdvisedPrefetch)), Browser: e.number(message.AdvisedBrowser) != 0, Exclusive: e.number(message.AdvisedExclusive) != 0,
		}
	case e.has(message.AdvisedProducer) && removed:
		return &codec.RemoveInfo{Object: e.id(message.AdvisedProducer, codec.TypeProducerID)}
	case e.has(message.AdvisedProducer):
		return &codec.ProducerInfo{Producer: e.id(message.AdvisedProducer, codec.TypeProducerID), To: about}
	case e.has(message.AdvisedDestination):
		return &codec.DestinationInfo{Destination: about, Remove: removed}
	}
	return failedMessage(advisory.Subject(), dialect)
}

func failedMessage(m *message.Message, dialect javadata.Dialect) codec.Command {
	if m == nil {
		return nil
	}
	id, wellFormed := codec.ParseMessageID(m.PublicID())
	if !wellFormed {
		id = new(exporter).brokersID(m)
	}
	out := headersOf(m, id)
	if properties := m.Head().Properties; len(properties) > 0 {
		out.Properties = javadata.AppendMap(nil, properties, dialect)
	}
	return &out
}

// event is an advisory's properties.
type event message.Properties

func (e event) has(name string) bool {
	_, ok := message.Properties(e).Get(name)
	return ok
}

func (e event) text(name string) string {
	value, _ := message.Properties(e).Get(name)
	return value.Text
}

func (e event) number(name string) int64 {
	value, _ := message.Properties(e).Get(name)
	return value.Int
}

// id reads CONNECTION:SESSION:NUMBER, with which a message's id begins too.
func (e event) id(name string, kind codec.Type) codec.ID {
	parsed, _ := codec.ParseMessageID(e.text(name) + ":0")
	parsed.Producer.Kind = kind
	return parsed.Producer
}

func (e event) connection() codec.Command {
	id := codec.ID{Kind: codec.TypeConnectionID, Connection: e.text("connectionId")}
	if id.Connection == "" { // only OpenWire has them
		id.Connection = e.text(message.AdvisedClient)
	}
	if e.text(message.AdvisedEvent) != "connected" {
		return &codec.RemoveInfo{Object: id}
	}
	return &codec.ConnectionInfo{Connection: id, ClientID: e.text(message.AdvisedClient), User: e.text("userName"), Address: "tcp://" + e.text("remoteAddress")}
}
