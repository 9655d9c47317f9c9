package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// BridgeKind is what a bridge speaks.
type BridgeKind string

// The kinds.
const (
	ToMQTT     BridgeKind = "mqtt"
	ToOpenWire BridgeKind = "openwire"
	ToHTTP     BridgeKind = "http"
	ToGroup    BridgeKind = "group"
)

var bridgeSchemes = map[string]struct {
	kind      BridgeKind
	usualPort string
	secure    bool
}{
	"mqtt": {ToMQTT, "1883", false}, "mqtts": {ToMQTT, "8883", true}, "ws": {ToMQTT, "80", false}, "wss": {ToMQTT, "443", true},
	"tcp": {ToOpenWire, "61616", false}, "ssl": {ToOpenWire, "61617", true},
	"http": {ToHTTP, "80", false}, "https": {ToHTTP, "443", true},
	"group": {kind: ToGroup},
}

// BridgeURL is where a bridge leads.
type BridgeURL string

// UnmarshalText implements encoding.TextUnmarshaler. Its errors leave out the text, which may hold a password.
func (b *BridgeURL) UnmarshalText(text []byte) error {
	u, err := url.Parse(string(text))
	if err != nil || bridgeSchemes[u.Scheme].kind == "" || u.Hostname() == "" || u.Fragment != "" {
		return errors.New("expected mqtt://HOST:PORT, or mqtts, ws, wss, tcp, ssl, http or https in place of mqtt, or group://NAME; percent-encode a password in it")
	}
	*b = BridgeURL(text)
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16)
	switch {
	case err != nil || port == 0:
		return errors.New("the port must be from 1 to 65535")
	case b.Kind() != ToHTTP && !b.OverWebSocket() && (strings.Trim(u.Path, "/") != "" || u.RawQuery != ""):
		return errors.New("nothing may follow the host and port; the bridge's options are keys beside url")
	case b.Kind() == ToGroup:
		return CheckGroupName(u.Host)
	}
	return nil
}

// Parsed returns a copy of its parts.
func (b BridgeURL) Parsed() *url.URL {
	u, _ := url.Parse(string(b)) // it has been checked
	return u
}

// Kind is what is spoken there.
func (b BridgeURL) Kind() BridgeKind { return bridgeSchemes[b.Parsed().Scheme].kind }

// Secure reports whether it asks for TLS.
func (b BridgeURL) Secure() bool { return bridgeSchemes[b.Parsed().Scheme].secure }

// OverWebSocket reports whether it asks for that.
func (b BridgeURL) OverWebSocket() bool { return strings.HasPrefix(b.Parsed().Scheme, "ws") }

// Address is its host and port.
func (b BridgeURL) Address() string {
	u := b.Parsed()
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), bridgeSchemes[u.Scheme].usualPort))
}

// Group is the one that it leads to, or "".
func (b BridgeURL) Group() string {
	if b.Kind() != ToGroup {
		return ""
	}
	return b.Parsed().Host
}

// Redacted leaves out the query, which often holds a key.
func (b BridgeURL) Redacted() string {
	if start, _, hasQuery := strings.Cut(string(b), "?"); hasQuery {
		return start + "?" + Withheld
	}
	return string(b)
}
