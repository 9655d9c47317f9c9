package node

import (
	"actormq/connectors/conn"
	"actormq/connectors/openwire"
	"actormq/internal/config"
)

// protocols are the connectors, by the name of their listener.
var protocols = map[config.Protocol]func(*conn.Conn) conn.Protocol{
	config.OpenWire: openwire.New,
}
