package node

import (
	"actormq/connectors/amqp"
	"actormq/connectors/auto"
	"actormq/connectors/conn"
	"actormq/connectors/mqtt"
	"actormq/connectors/openwire"
	"actormq/connectors/stomp"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/config"
)

// protocols are the connectors, by the name of their listener.
var protocols = map[config.Protocol]func(*conn.Conn) conn.Protocol{
	config.MQTT:     mqtt.New,
	config.STOMP:    stomp.New,
	config.OpenWire: openwire.New,
	config.AMQP:     amqp.New,
}

// connectorOf returns nil for a listener that has none.
func connectorOf(protocol config.Protocol) func(*conn.Conn) conn.Protocol {
	switch protocol {
	case config.Auto:
		return detectProtocol
	case link.GroupProtocol:
		return link.NewGroupEnd
	}
	return protocols[protocol]
}

func detectProtocol(c *conn.Conn) conn.Protocol {
	return auto.New(c, func(name string) func(*conn.Conn) conn.Protocol { return protocols[config.Protocol(name)] })
}
