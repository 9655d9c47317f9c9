// Package config reads what an operator chooses: flags, ACTORMQ_* variables, the YAML file,
// and the password and ACL files that it names. The API takes the same keys and values.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Config is the whole configuration, checked, with defaults filled in and files read.
type Config struct {
	Data string `json:"data"`
	// BrokerName is what clients and monitoring tools are told. Empty leaves each its usual one.
	BrokerName BrokerName `json:"broker_name"`

	// Each of these adds a plain listener to Listeners.
	MQTT     Address `json:"mqtt"`
	STOMP    Address `json:"stomp"`
	OpenWire Address `json:"openwire"`
	AMQP     Address `json:"amqp"`
	Auto     Address `json:"auto"`
	WS       Address `json:"ws"`
	HTTP     Address `json:"http"`

	Listeners []Listener `json:"listeners"`
	// Origins serves the WebSocket listeners that have no list of their own.
	Origins        []string `json:"origins"`
	MaxConnections int      `json:"max_connections"`

	Cluster     Cluster   `json:"cluster"`
	Disk        Disk      `json:"disk"`
	Memory      Memory    `json:"memory"`
	LogLevel    LogLevel  `json:"log_level"`
	LogFormat   LogFormat `json:"log_format"`
	DebugFaults bool      `json:"debug_faults"`

	// Declared holds the keys of the default group, which may stand at the top. Use Groups[DefaultGroup].
	Declared
	Groups map[string]Declared `json:"groups"`

	Admins map[string]Admin `json:"admins"`
	// AdminPassword adds the admin "admin" to Admins.
	AdminPassword string  `json:"admin_password"`
	Console       Console `json:"console"`

	warnings    []string
	strayAdmins []strayAdmin
}

// BrokerName is a name that needs no quoting in a JMX object's name, a header or a destination.
type BrokerName string

// The lengths of names are counted apart: in an expression, each place would keep its own table of Unicode's letters.
var brokerName = regexp.MustCompile(`^[\pL\pM\pN._-]+$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *BrokerName) UnmarshalText(text []byte) error {
	if !brokerName.Match(text) || utf8.RuneCount(text) > 255 {
		return fmt.Errorf(`%.80q cannot name a broker: use 1 to 255 letters, digits, ".", "_" and "-"`, text)
	}
	*n = BrokerName(text)
	return nil
}

// Disk guards the data folder's filesystem. Zero leaves a figure to the store.
type Disk struct {
	// Max bounds the data folder.
	Max Size `json:"max"`
	// MinFree is how much of the filesystem must stay free.
	MinFree Size `json:"min_free"`
}

// Memory bounds the process. Zero leaves that to its cgroup, or to the machine.
type Memory struct {
	Max Size `json:"max"`
}

// LeastMemory is the smallest allowance that the broker works with.
const LeastMemory Size = 64 << 20

func (m *Memory) check() error {
	if m.Max != 0 && m.Max < LeastMemory {
		return at("max", fmt.Errorf("%s is too little; give %s or more, with its unit", m.Max, LeastMemory))
	}
	return nil
}

// Protocol is what a listener speaks.
type Protocol string

// The protocols.
const (
	MQTT      Protocol = "mqtt"
	STOMP     Protocol = "stomp"
	OpenWire  Protocol = "openwire"
	AMQP      Protocol = "amqp"
	Auto      Protocol = "auto" // whichever of those four a client begins to speak
	WebSocket Protocol = "ws"
	HTTP      Protocol = "http"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Protocol) UnmarshalText(text []byte) error {
	return OneOf(p, text, MQTT, STOMP, OpenWire, AMQP, Auto, WebSocket, HTTP)
}

// Listener is one port.
type Listener struct {
	Protocol Protocol `json:"protocol"`
	Address  Address  `json:"address"`
	// Group is where a login without a group belongs; empty for the default group.
	Group string `json:"group"`
	TLS   *TLS   `json:"tls"`
	// ProxyProtocol lists the load balancers, which alone may connect, and must send a PROXY header.
	ProxyProtocol []Network `json:"proxy_protocol"`
	Origins       []string  `json:"origins"`
}

// TLS names a listener's PEM files.
type TLS struct {
	Certificate    string `json:"cert"`
	Key            string `json:"key"`
	ClientCA       string `json:"client_ca"`
	ClientOptional bool   `json:"client_cert_optional"`
	// CRL holds the revocation lists of ClientCA's authorities.
	CRL      string     `json:"crl"`
	NameFrom NameSource `json:"name_from"`
}

// Address is host:port, or Off.
type Address string

// Off disables a listener.
const Off Address = "off"

// UnmarshalText reads host:port, :port for every interface, a port alone for loopback, or "off".
func (a *Address) UnmarshalText(text []byte) error {
	address := strings.TrimSpace(string(text))
	if strings.EqualFold(address, "off") || strings.EqualFold(address, "false") {
		*a = Off
		return nil
	}
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%q is not an address; write HOST:PORT, a port up to 65535, or off", text)
	}
	*a = Address(address)
	return nil
}

// Network is an IP address or a range of them.
type Network netip.Prefix

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) error {
	prefix, err := netip.ParsePrefix(string(text))
	if one, notOne := netip.ParseAddr(string(text)); notOne == nil {
		prefix, err = one.Prefix(one.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%q is not an IP address or a range such as 10.0.0.0/8", text)
	}
	*n = Network(prefix)
	return nil
}

// LogLevel is the least that is logged.
type LogLevel string

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *LogLevel) UnmarshalText(text []byte) error {
	return OneOf(l, text, "debug", "info", "warn", "error")
}

// LogFormat is "text" or "json".
type LogFormat string

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *LogFormat) UnmarshalText(text []byte) error { return OneOf(f, text, "text", "json") }

func (l *Listener) check() error {
	switch {
	case l.Protocol == "" || l.Address == "":
		return errors.New("a listener needs a protocol and an address")
	case l.Origins != nil && l.Protocol != WebSocket:
		return at("origins", errors.New("only a ws listener has origins"))
	case l.Group != "" && l.Protocol == HTTP:
		return at("group", errors.New("an http listener has no group; give an admin one"))
	}
	return checkOrigins(l.Origins)
}

func checkOrigins(origins []string) error {
	for _, origin := range origins {
		if origin != "*" && origin != "null" && !strings.Contains(origin, "://") {
			return at("origins", fmt.Errorf("%q is not an origin such as https://app.example.com", origin))
		}
	}
	return nil
}

func (t *TLS) check() error {
	switch {
	case t.Certificate == "" || t.Key == "":
		return errors.New("it needs a cert and a key")
	case t.ClientOptional && t.ClientCA == "":
		return at("client_cert_optional", errors.New("it needs a client_ca"))
	case t.CRL != "" && t.ClientCA == "":
		return at("crl", errors.New("it needs a client_ca"))
	case t.NameFrom != "" && t.ClientCA == "":
		return at("name_from", errors.New("it needs a client_ca"))
	}
	return nil
}

func (c *Config) check() error {
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		if err := CheckGroupName(name); err != nil {
			return at("groups", at(name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Admins)) {
		if err := CheckUserName(name); err != nil {
			return at("admins", at(name, err))
		}
	}
	if _, twice := c.Admins["admin"]; twice && c.AdminPassword != "" {
		return at("admin_password", errors.New(`"admin" also stands under admins`))
	}
	return cmp.Or(checkOrigins(c.Origins), c.Declared.check())
}

// shortListeners are the keys that each open a plain listener.
var shortListeners = []struct {
	protocol Protocol
	serves   string
	usual    Address
}{
	{MQTT, "MQTT", "127.0.0.1:1883"},
	{STOMP, "STOMP", "127.0.0.1:61613"},
	{OpenWire, "OpenWire (JMS)", "127.0.0.1:61616"},
	{AMQP, "AMQP 1.0", "127.0.0.1:5672"},
	{Auto, "MQTT, STOMP, OpenWire and AMQP on one port", Off},
	{WebSocket, "MQTT, STOMP and AMQP over WebSocket", "127.0.0.1:61614"},
	{HTTP, "the console, the API and metrics", "127.0.0.1:8161"},
}

// gatherListeners puts every listener that is on into Listeners.
// A protocol that is listed there loses its usual address.
func (c *Config) gatherListeners() {
	given := map[Protocol]Address{MQTT: c.MQTT, STOMP: c.STOMP, OpenWire: c.OpenWire, AMQP: c.AMQP, Auto: c.Auto, WebSocket: c.WS, HTTP: c.HTTP}
	var plain []Listener
	for _, short := range shortListeners {
		listed := slices.ContainsFunc(c.Listeners, func(l Listener) bool { return l.Protocol == short.protocol })
		if given[short.protocol] != "" || !listed {
			plain = append(plain, Listener{Protocol: short.protocol, Address: cmp.Or(given[short.protocol], short.usual)})
		}
	}
	c.Listeners = slices.DeleteFunc(append(plain, c.Listeners...), func(l Listener) bool { return l.Address == Off })
	for i, l := range c.Listeners {
		if l.Protocol == WebSocket && l.Origins == nil {
			c.Listeners[i].Origins = c.Origins
		}
	}
}
