// Package bridge carries messages between a group and another broker, another group or an HTTP endpoint.
//
// A bridge is a client of its group, and holds no delivery rule: its backlog, limits, dead letters and failover are the core's.
// Its actor starts one connection at a time, and waits between them. Each connection is an actor too, between a client and a link.
package bridge

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

// Runner runs the bridges of the groups that this node serves. Its methods are safe for concurrent use.
type Runner struct {
	Host   host.Host
	Log    *zap.Logger
	Broker *actors.Broker
	// Supervisor is the parent of the bridges' actors.
	Supervisor *mail.Ref
	// Serve gives a socket to the connector for link.GroupProtocol.
	Serve func(conn.Socket)
	// CheckGroup says why a group can send nothing.
	CheckGroup func(name string) error

	mu      sync.Mutex
	groups  map[string]map[string]*bridge
	stopped bool
}

// Configure makes these a group's bridges, once its actors have their settings. One that has not changed is left connected.
func (r *Runner) Configure(group string, all []config.Bridge, suspended bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	old, next := r.groups[group], map[string]*bridge{}
	for _, spec := range all {
		b := old[spec.Name]
		if b == nil {
			b = newBridge(r, group, spec.Name)
		}
		delete(old, spec.Name)
		next[spec.Name] = b
		b.configure(spec, suspended)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		old[name].remove()
	}
	if r.groups == nil {
		r.groups = map[string]map[string]*bridge{}
	}
	if r.groups[group] = next; len(next) == 0 {
		delete(r.groups, group)
	}
}

// Stop ends all bridges, without waiting.
func (r *Runner) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, group := range slices.Sorted(maps.Keys(r.groups)) {
		for _, name := range slices.Sorted(maps.Keys(r.groups[group])) {
			r.groups[group][name].remove()
		}
	}
	r.groups, r.stopped = nil, true
}

// Statuses describes a running group's bridges, by name.
func (r *Runner) Statuses(g *actors.Group) (all []Status) {
	r.mu.Lock()
	bridges := maps.Clone(r.groups[g.Name])
	r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(bridges)) {
		all = append(all, bridges[name].record.status(g, r))
	}
	return all
}

// Declared returns what a group's actors have to know of a bridge.
func Declared(b config.Bridge) actors.Bridge {
	kind := b.URL.Kind()
	declared := actors.Bridge{Name: b.Name, Retained: kind == config.ToMQTT || kind == config.ToGroup}
	for _, m := range b.Mappings(b.Out) {
		topic := actors.BridgeTopic{Pattern: m.Local, MQTT: m.InMQTT || kind == config.ToMQTT, QoS: 2}
		if kind == config.ToMQTT {
			topic.QoS = m.QoS
		}
		if !m.Local.IsQueue() && !slices.ContainsFunc(declared.Topics, func(t actors.BridgeTopic) bool { return t.Pattern == m.Local }) {
			declared.Topics = append(declared.Topics, topic)
		}
	}
	return declared
}

// TellsSender reports whether a bridge passes on who sent each message.
func TellsSender(b config.Bridge) bool {
	return len(b.Out) > 0 && (b.URL.Kind() == config.ToHTTP || b.URL.Kind() == config.ToGroup)
}

// plan is a bridge's configuration, in the form in which it is used. It never changes.
type plan struct {
	config.Bridge
	kind      config.BridgeKind
	in, out   []config.Mapping
	suspended bool
	// reversed is the In of a bridge to a group, which that group runs.
	reversed []config.Flow
}

func planOf(b config.Bridge, suspended bool) *plan {
	var reversed []config.Flow
	if b.URL.Kind() == config.ToGroup {
		b.In, reversed = nil, b.In
	}
	return &plan{Bridge: b, kind: b.URL.Kind(), in: b.Mappings(b.In), out: b.Mappings(b.Out), suspended: suspended, reversed: reversed}
}

func (p *plan) equals(other *plan) bool { return reflect.DeepEqual(p, other) }
