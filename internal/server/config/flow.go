package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/server/address"
)

// Flow is some messages that a bridge carries one way. Their names are the pattern's, behind each side's prefix.
// It may be written as its pattern alone.
type Flow struct {
	Pattern      FlowPattern `json:"pattern"`
	LocalPrefix  string      `json:"local_prefix,omitempty"`
	RemotePrefix string      `json:"remote_prefix,omitempty"`
	QoS          *int        `json:"qos,omitempty"` // the most that MQTT carries them at; 1 unless set
}

// flowKeys is a Flow that is written out.
type flowKeys Flow

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Flow) UnmarshalText(text []byte) error { return f.Pattern.UnmarshalText(text) }

// MarshalJSON implements json.Marshaler.
func (f Flow) MarshalJSON() ([]byte, error) {
	if f == (Flow{Pattern: f.Pattern}) {
		return json.Marshal(f.Pattern)
	}
	return json.Marshal(flowKeys(f))
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flow) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &f.Pattern)
	}
	return json.Unmarshal(data, (*flowKeys)(f))
}

func (f *Flow) check() error {
	if f.Pattern == "" {
		return errors.New(`it needs a pattern, such as "mqtt://up/#"`)
	} else if f.QoS != nil && *f.QoS > 1 {
		return at("qos", errors.New("a bridge carries messages at QoS 0 or 1"))
	}
	return nil
}

// FlowPattern is spelled as a Target is, and may have wildcards.
type FlowPattern string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *FlowPattern) UnmarshalText(text []byte) error {
	if err := (*Target)(p).UnmarshalText(text); err != nil {
		return err
	}
	to := Target(*p).Destination()
	if p.inMQTT() {
		return checkFilter(message.SwapMQTT(to.Name))
	} else if to.Kind == message.Topic {
		return Pattern{Topic: to.Name}.checkAlone()
	}
	return nil
}

func (p FlowPattern) inMQTT() bool { return address.Parse(string(p), "").InMQTT() }

// Mapping is a Flow in the broker's own spelling.
type Mapping struct {
	Local, Remote             message.Destination // patterns
	LocalPrefix, RemotePrefix string
	QoS                       uint8
	InMQTT                    bool // it was spelled so
}

// ToRemote returns the other side's name for one that Local covers.
func (m *Mapping) ToRemote(local message.Destination) message.Destination {
	return renamed(local, m.LocalPrefix, m.RemotePrefix)
}

// ToLocal undoes ToRemote.
func (m *Mapping) ToLocal(remote message.Destination) message.Destination {
	return renamed(remote, m.RemotePrefix, m.LocalPrefix)
}

func renamed(to message.Destination, from, prefix string) message.Destination {
	if rest, ok := strings.CutPrefix(to.Name, from); ok {
		to.Name = prefix + rest
	} else { // "a/#" covers "a" too
		to.Name = strings.TrimSuffix(prefix, ".")
	}
	return to
}

func (b *Bridge) withPrefixes(f Flow) Flow {
	if f.LocalPrefix == "" && f.RemotePrefix == "" {
		f.LocalPrefix, f.RemotePrefix = b.LocalPrefix, b.RemotePrefix
	}
	return f
}

// Mappings returns its Out or its In with the prefixes applied.
func (b *Bridge) Mappings(flows []Flow) (all []Mapping) {
	for _, f := range flows {
		f = b.withPrefixes(f)
		m, pattern := Mapping{LocalPrefix: f.LocalPrefix, RemotePrefix: f.RemotePrefix, QoS: 1, InMQTT: f.Pattern.inMQTT()}, Target(f.Pattern).Destination()
		if m.InMQTT {
			m.LocalPrefix, m.RemotePrefix = message.SwapMQTT(m.LocalPrefix), message.SwapMQTT(m.RemotePrefix)
		}
		if f.QoS != nil {
			m.QoS = uint8(*f.QoS)
		}
		m.Local, m.Remote = renamed(pattern, "", m.LocalPrefix), renamed(pattern, "", m.RemotePrefix)
		all = append(all, m)
	}
	return all
}

func (b *Bridge) checkFlows() error {
	kind, in, out := b.URL.Kind(), b.Mappings(b.In), b.Mappings(b.Out)
	for i, m := range out {
		err := m.check(kind, b.Out[i], "out")
		if err == nil && kind != ToHTTP && kind != ToMQTT && isSystem(m.Remote) {
			err = errors.New("only a broker itself sends to such a topic; give a remote_prefix")
		} else if m.Local.IsQueue() && overlapsAny(m.Local, out[:i], func(m Mapping) message.Destination { return m.Local }) {
			err = errors.New("it overlaps an earlier entry, and two readers of one queue would not keep its order")
		}
		if err != nil {
			return At(err, "out", strconv.Itoa(i+1))
		}
	}
	for i, m := range in {
		err := m.check(kind, b.In[i], "in")
		switch {
		case err != nil:
		case isSystem(m.Local):
			err = errors.New("only the broker sends to such a topic; give a local_prefix")
		case kind == ToMQTT && m.Remote.IsQueue():
			err = errors.New("an MQTT broker has no queues; bring a topic in, and add a route from it to the queue")
		case kind == ToMQTT && strings.HasPrefix(m.Remote.Name, "$share."):
			err = errors.New("a bridge cannot join a shared subscription")
		case kind == ToOpenWire && overlapsAny(m.Remote, in[:i], func(m Mapping) message.Destination { return m.Remote }):
			err = errors.New("it overlaps an earlier entry, so messages would come twice")
		case m.Local.IsQueue() && overlapsAny(m.Local, out, func(m Mapping) message.Destination { return m.Local }) &&
			overlapsAny(m.Remote, out, func(m Mapping) message.Destination { return m.Remote }):
			err = errors.New("out has the same queues, so their messages would go back and forth")
		}
		if err != nil {
			return At(err, "in", strconv.Itoa(i+1))
		}
	}
	return nil
}

func (m *Mapping) check(kind BridgeKind, f Flow, way string) error {
	if f.QoS != nil && (kind != ToMQTT || m.Local.IsQueue()) {
		return at("qos", errors.New("it is only for topics, in a bridge to an MQTT broker"))
	}
	for _, prefix := range []string{m.LocalPrefix, m.RemotePrefix} {
		if prefix != "" && (!strings.HasSuffix(prefix, ".") || strings.ContainsAny(prefix, "*>")) {
			return fmt.Errorf(`a prefix for %s is whole levels without wildcards, in its pattern's spelling: "site1/" for mqtt://, and "site1." for the others`, way)
		}
	}
	return errors.Join(m.Local.Check(), m.Remote.Check())
}

func isSystem(to message.Destination) bool {
	return to.Kind == message.Topic && message.IsSystemTopic(to.Name)
}

func overlapsAny(to message.Destination, all []Mapping, side func(Mapping) message.Destination) bool {
	for _, m := range all {
		if other := side(m); other.Kind == to.Kind && message.Overlaps(other.Name, to.Name) {
			return true
		}
	}
	return false
}
