package node

import (
	"actormq/connectors/amqp"
	"actormq/connectors/conn"
	"actormq/connectors/mqtt"
	"actormq/connectors/openwire"
	"actormq/connectors/stomp"
	"actormq/internal/server/config"
)

// protocols are the connectors, by the name of their listener.
var protocols = map[config.Protocol]func(*conn.Conn) conn.Protocol{
	config.MQTT:     mqtt.New,
	config.STOMP:    stomp.New,
	config.OpenWire: openwire.New,
	config.AMQP:     amqp.New,
}
