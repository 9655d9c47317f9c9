package activemq

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// connector is the URI of a transport connector, taken apart.
type connector struct {
	protocol config.Protocol
	secure   bool
	address  config.Address
	// options has an attribute for each option of the URI, without the prefix "transport.".
	options *element
}

var (
	connectorURI = regexp.MustCompile(`^([a-zA-Z+]+)://(\[[^\]]*\]|[\w.-]*):(\d+)/?[^?]*(?:\?(.*))?$`)
	protocols    = map[string]config.Protocol{
		"": config.OpenWire, "tcp": config.OpenWire, "stomp": config.STOMP, "mqtt": config.MQTT, "amqp": config.AMQP,
		"auto": config.Auto, "ws": config.WebSocket, "wss": config.WebSocket,
	}
)

func parseConnector(uri *attribute) (connector, error) {
	value := strings.TrimSpace(uri.value)
	scheme, _, _ := strings.Cut(strings.ToLower(value), ":")
	layers := strings.Split(scheme, "+")
	conn := connector{secure: scheme == "wss" || slices.Contains(layers, "ssl"), options: &element{}}
	conn.protocol = protocols[strings.Join(slices.DeleteFunc(layers, func(l string) bool { return l == "nio" || l == "ssl" }), "+")]
	parts := connectorURI.FindStringSubmatch(value)
	switch {
	case uri.unknown != "" && (parts == nil || conn.secure): // what is missing may be a demand for certificates
		return conn, errors.New(uri.unknown)
	case conn.protocol == "":
		return conn, fmt.Errorf("there is no transport %.30q; its clients need tcp:// or ssl://", scheme)
	case parts == nil || conn.address.UnmarshalText([]byte(hostAndPort(parts[2], parts[3]))) != nil:
		return conn, errors.New("its uri has no host and port")
	}
	for option := range strings.SplitSeq(parts[4], "&") {
		if name, value, _ := strings.Cut(strings.TrimSpace(option), "="); name != "" {
			conn.options.attributes = append(conn.options.attributes, &attribute{Place: uri.Place, name: strings.TrimPrefix(name, "transport."), value: value})
		}
	}
	return conn, nil
}

func hostAndPort(host, port string) string {
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}

// convertConnectors opens the ports that ActiveMQ opens, and no other.
func (c *converter) convertConnectors() {
	for _, address := range c.shortKeys() {
		*address = config.Off
	}
	c.Config.Auto = "" // it is off unless it is given
	var opened []connector
	convert := func(uri *attribute, found *finding, subject string) {
		conn, err := parseConnector(uri)
		if err == nil {
			err = c.open(conn, found)
		}
		if err != nil {
			found.notCarried("this port stays closed: %v", err)
			return
		}
		if uri.unknown != "" {
			c.Report.Add(uri.Place, migrate.NotCarried, subject+" uri", "one of its options is left out: "+uri.unknown)
		}
		conn.options.name = subject
		opened = append(opened, conn)
	}
	for _, e := range c.beansOf(c.broker, "transportConnectors", "transportConnector") {
		convert(e.attr("uri"), &e.finding, e.subject())
	}
	for _, uri := range c.texts(c.broker, "transportConnectorURIs") {
		convert(uri, &uri.finding, "transportConnectorURIs")
	}
	c.limitConnections(opened)
	for _, conn := range opened {
		c.accountOptions(conn)
	}
}

func (c *converter) shortKeys() map[config.Protocol]*config.Address {
	return map[config.Protocol]*config.Address{
		config.MQTT: &c.Config.MQTT, config.STOMP: &c.Config.STOMP, config.OpenWire: &c.Config.OpenWire, config.AMQP: &c.Config.AMQP,
		config.Auto: &c.Config.Auto, config.WebSocket: &c.Config.WS, config.HTTP: &c.Config.HTTP,
	}
}

func (c *converter) open(conn connector, found *finding) (err error) {
	listener := config.Listener{Protocol: conn.protocol, Address: conn.address}
	if conn.secure {
		if listener.TLS, err = c.brokerTLS(conn.options); err != nil {
			return err
		}
	}
	found.carried("as %s", c.listen(listener))
	if conn.protocol == config.WebSocket {
		c.Config.Origins = []string{"*"}
		found.detail += ", open to the pages of any origin, as in ActiveMQ"
	}
	return nil
}

// listen adds a listener and describes it. A protocol's first plain one gets the key that its flag overrides.
func (c *converter) listen(l config.Listener) string {
	if short := c.shortKeys()[l.Protocol]; l.TLS == nil && (*short == config.Off || *short == "") {
		*short = l.Address
		return fmt.Sprintf("%s: %s", l.Protocol, l.Address)
	}
	c.Config.Listeners = append(c.Config.Listeners, l)
	if l.TLS != nil {
		return fmt.Sprintf("a listener for %s on %s, with TLS", l.Protocol, l.Address)
	}
	return fmt.Sprintf("a listener for %s on %s", l.Protocol, l.Address)
}

// limitConnections adds up the ports' limits, since ActorMQ has one for them all.
func (c *converter) limitConnections(opened []connector) {
	total, limited := 0, map[*attribute]bool{}
	for _, conn := range opened {
		limit := conn.options.attr("maximumConnections")
		if n := limit.number(0); n > 0 {
			total, limited[limit] = total+min(n, 1<<31), true
		}
	}
	for limit := range limited {
		if len(limited) == len(opened) {
			c.Config.MaxConnections = total
			limit.carried("as part of max_connections, %d for all ports together", total)
		} else {
			limit.notCarried("max_connections counts all ports together and another has no limit, so only the limit on open files applies")
		}
	}
}

const maxMessageBytes = 100 << 20

func (c *converter) accountOptions(conn connector) {
	for _, a := range conn.options.attributes {
		if strings.HasSuffix(a.name, "maxFrameSize") && a.value == strconv.Itoa(maxMessageBytes) {
			a.finding = finding{true, migrate.NotNeeded, "100 MiB is ActorMQ's limit too"}
		} else if !a.made {
			a.finding = lookUp("uri", &attribute{name: simpleName(a.name), value: a.value})
		}
		c.Report.Add(a.Place, a.verdict, conn.options.name+" "+a.name, a.detail)
	}
}
