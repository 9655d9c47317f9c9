package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/base/message"
)

// Bridge carries messages between a group and another broker, another group or an HTTP endpoint.
type Bridge struct {
	Name string    `json:"name"`
	URL  BridgeURL `json:"url"`
	Out  []Flow    `json:"out,omitempty"`
	In   []Flow    `json:"in,omitempty"`
	// These are for the flows that have neither of their own.
	LocalPrefix  string `json:"local_prefix,omitempty"`
	RemotePrefix string `json:"remote_prefix,omitempty"`

	User        string       `json:"user,omitempty"`
	Password    Confidential `json:"password,omitempty"`
	ClientID    string       `json:"client_id,omitempty"`
	MQTTVersion MQTTVersion  `json:"mqtt_version,omitempty"`
	TLS         ClientTLS    `json:"tls,omitzero"`
	// Each of the Secrets signs every POST.
	Secrets []Confidential          `json:"secret,omitempty"`
	Headers map[string]Confidential `json:"headers,omitempty"`

	MaxInFlight   int      `json:"max_in_flight,omitempty"`
	Timeout       Duration `json:"timeout,omitempty"`
	RetryDelay    Duration `json:"retry_delay,omitempty"`
	RetryMaxDelay Duration `json:"retry_max_delay,omitempty"`
}

// MQTTVersion is what a bridge speaks. Empty means the newest that the other broker does.
type MQTTVersion string

// The versions.
const (
	MQTT31  MQTTVersion = "3.1"
	MQTT311 MQTTVersion = "3.1.1"
	MQTT5   MQTTVersion = "5"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *MQTTVersion) UnmarshalText(text []byte) error { return OneOf(v, text, MQTT31, MQTT311, MQTT5) }

// The bounds on a group's bridges, and on what each has unconfirmed.
const maxBridges, maxInFlight = 256, 4096

func (b *Bridge) check() error {
	switch {
	case !isGroupName(b.Name):
		return at("name", errors.New(`a bridge needs a name of 1 to 64 letters, digits, ".", "_" and "-", starting with a letter or digit`))
	case b.URL == "":
		return errors.New("a bridge needs a url, such as mqtt://HOST:1883")
	case len(b.In)+len(b.Out) == 0:
		return errors.New(`a bridge needs out, in or both, such as out: ["mqtt://up/#"]`)
	case max(len(b.In), len(b.Out)) > message.MaxParts:
		return fmt.Errorf("out and in may each have %d entries", message.MaxParts)
	case b.MaxInFlight > maxInFlight:
		return at("max_in_flight", fmt.Errorf("it may be up to %d", maxInFlight))
	case b.RetryMaxDelay != 0 && b.RetryDelay > b.RetryMaxDelay:
		return at("retry_delay", errors.New("it is longer than retry_max_delay"))
	}
	return cmp.Or(b.takeLoginFromURL(), b.checkKeysOfKind(), b.checkSigning(), b.checkFlows())
}

// takeLoginFromURL moves a user and a password to their own keys.
func (b *Bridge) takeLoginFromURL() error {
	u := b.URL.Parsed()
	if u.User == nil {
		return nil
	} else if b.User != "" || b.Password != "" {
		return errors.New("give the login either in the url or as user and password")
	}
	password, _ := u.User.Password()
	b.User, b.Password, u.User = u.User.Username(), Confidential(password), nil
	b.URL = BridgeURL(u.String())
	return nil
}

// checkKeysOfKind refuses a key that would have no effect.
func (b *Bridge) checkKeysOfKind() error {
	kind := b.URL.Kind()
	for _, key := range []struct {
		name       string
		set, taken bool
	}{
		{"in", b.In != nil, kind != ToHTTP},
		{"user", b.User != "" || b.Password != "", kind != ToGroup},
		{"client_id", b.ClientID != "", kind == ToMQTT || kind == ToOpenWire},
		{"mqtt_version", b.MQTTVersion != "", kind == ToMQTT},
		{"tls", b.TLS != ClientTLS{}, b.URL.Secure()},
		{"secret", b.Secrets != nil, kind == ToHTTP},
		{"headers", b.Headers != nil, kind == ToHTTP},
	} {
		if key.set && !key.taken {
			return at(key.name, fmt.Errorf("a bridge to %s:// has no use for it", b.URL.Parsed().Scheme))
		}
	}
	return nil
}

func (b *Bridge) checkSigning() error {
	if _, err := b.SigningKeys(); err != nil {
		return at("secret", err)
	}
	return checkHeaders(b.Headers)
}

// SigningKeys decodes the secrets that have Standard Webhooks' form. Any other is a key as it stands.
func (b *Bridge) SigningKeys() (keys [][]byte, err error) {
	for _, secret := range b.Secrets {
		key := []byte(secret)
		if encoded, ok := strings.CutPrefix(string(secret), "whsec_"); ok {
			key, err = base64.StdEncoding.DecodeString(encoded)
		}
		if err != nil || len(key) == 0 {
			return nil, errors.New("it is empty, or what follows whsec_ is not base64")
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (b *Bridge) editSecrets(edit secretEditor) {
	place := "bridges." + b.Name
	b.URL = BridgeURL(edit(place+".url", string(b.URL), b.URL.Redacted()))
	b.Password = edit.of(place+".password", b.Password)
	b.Secrets, b.Headers = slices.Clone(b.Secrets), maps.Clone(b.Headers)
	for i, secret := range b.Secrets {
		b.Secrets[i] = edit.of(place+".secret."+strconv.Itoa(i+1), secret)
	}
	for name, value := range b.Headers {
		b.Headers[name] = edit.of(place+".headers."+name, value)
	}
}

// Reversed returns what the In of one group's bridge to another amounts to: a bridge out of that other.
func (b *Bridge) Reversed(owner string) Bridge {
	reversed := Bridge{
		Name: owner + "/" + b.Name, URL: BridgeURL("group://" + owner),
		MaxInFlight: b.MaxInFlight, Timeout: b.Timeout, RetryDelay: b.RetryDelay, RetryMaxDelay: b.RetryMaxDelay,
	}
	for _, f := range b.In {
		f = b.withPrefixes(f)
		f.LocalPrefix, f.RemotePrefix = f.RemotePrefix, f.LocalPrefix
		reversed.Out = append(reversed.Out, f)
	}
	return reversed
}

func (g *Group) checkBridges() error {
	if len(g.Bridges) > maxBridges {
		return fmt.Errorf("a group may have %d bridges", maxBridges)
	}
	for i, b := range g.Bridges {
		if slices.ContainsFunc(g.Bridges[:i], func(other Bridge) bool { return other.Name == b.Name }) {
			return At(errors.New("an earlier bridge has this name"), strconv.Itoa(i+1), "name")
		}
	}
	return nil
}

// CheckAs says why the settings cannot be those of the group with this name.
func (g *Group) CheckAs(name string) error {
	for i, b := range g.Bridges {
		if b.URL.Group() == name {
			return At(errors.New("a bridge cannot lead to its own group; use a route"), "bridges", strconv.Itoa(i+1), "url")
		}
	}
	return nil
}
