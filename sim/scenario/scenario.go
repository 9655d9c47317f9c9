// Package scenario reads the files that describe a simulation: groups, their devices, backends and
// operators, the traffic and the faults. docs/scenarios.md explains every key.
//
// Each part checks itself as it is read, and fills in its defaults.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
)

// Scenario is one file, with the defaults filled in.
type Scenario struct {
	// Name is what it was loaded by: a shipped scenario's name, or a file's.
	Name     string          `json:"-"`
	Summary  string          `json:"summary"`
	Duration config.Duration `json:"duration"`
	// Drain is how long the backlog may take to clear once the faults have stopped.
	Drain  config.Duration `json:"drain"`
	Nodes  Count           `json:"nodes"`
	Shards Count           `json:"shards"`
	// LogSize bounds what a node keeps of its log for another that lags.
	LogSize config.Size `json:"log_size"`
	// Replicas is how many nodes hold each shard, and Zones how many the nodes are dealt over.
	Replicas Count `json:"replicas"`
	Zones    Count `json:"zones"`
	// ClockSkew is how far apart the nodes' clocks may be.
	ClockSkew config.Duration `json:"clock_skew"`
	Groups    []Group         `json:"groups"`
	Faults    []Fault         `json:"faults"`
}

// Validate implements config.Validator.
func (s *Scenario) Validate() error {
	s.Duration = cmp.Or(s.Duration, config.Duration(time.Minute))
	s.Drain = cmp.Or(s.Drain, config.Duration(2*time.Minute))
	switch {
	case len(s.Groups) == 0:
		return refuse("groups", "a scenario needs at least one group")
	case time.Duration(s.Duration) > longest:
		return refuse("duration", "it may be up to a year")
	case time.Duration(s.Drain) > longest:
		return refuse("drain", "it may be up to a year")
	}
	for i, g := range s.Groups {
		if slices.ContainsFunc(s.Groups[:i], func(other Group) bool { return other.Name == g.Name }) {
			return config.At(refuse("name", "there is already a group %q", g.Name), "groups", position(i))
		}
		if err := g.checkSchedules(time.Duration(s.Drain)); err != nil {
			return config.At(err, "drain")
		}
		for j, a := range g.Operator {
			if err := a.checkWithin(s.Duration); err != nil {
				return config.At(err, "groups", position(i), "operator", position(j))
			}
		}
	}
	for i, f := range s.Faults {
		if err := cmp.Or(f.checkWithin(s.Duration), f.checkAmong(s.Groups)); err != nil {
			return config.At(err, "faults", position(i))
		}
	}
	return cmp.Or(s.checkCluster(), config.At(s.checkSize(), "duration"))
}

// NeedsSimulation reports whether it has parts that are left out against a real broker.
func (s *Scenario) NeedsSimulation() bool {
	return slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Kind.OfBroker() }) || slices.ContainsFunc(s.Groups, func(g Group) bool {
		return len(g.Operator) > 0 || slices.ContainsFunc(g.Classes(), func(c *Class) bool { return slices.ContainsFunc(c.Subscribe, g.ReadsOthers) })
	})
}

// Group is a device group. Its names and client ids are its own.
type Group struct {
	Name string `json:"name"`
	// The simulated broker is given these. A real one is taken to have them.
	Quota       config.Quota    `json:"quota"`
	Limits      config.Limits   `json:"limits"`
	WhenFull    config.Outcome  `json:"when_full"`
	HoldTimeout config.Duration `json:"hold_timeout"`
	Policies    []config.Policy `json:"policies"`
	// User and Password are for a real broker.
	User     string   `json:"user"`
	Password string   `json:"password"`
	Devices  []Class  `json:"devices"`
	Backends []Class  `json:"backends"`
	Operator []Action `json:"operator"`
}

// Settings returns the group as a broker's configuration would have it.
func (g *Group) Settings() config.Group {
	return config.Group{Quota: g.Quota, Limits: g.Limits, WhenFull: g.WhenFull, HoldTimeout: g.HoldTimeout, Policies: g.Policies, Routes: g.Routes(), Bridges: g.Bridges()}
}

// Classes returns the group's devices, and then its backends.
func (g *Group) Classes() (classes []*Class) {
	for _, list := range [][]Class{g.Devices, g.Backends} {
		for i := range list {
			classes = append(classes, &list[i])
		}
	}
	return classes
}

// ReadsOthers reports whether an entry reads what, on a real broker, is other people's too: presence events or dead letters.
func (g *Group) ReadsOthers(s Subscribe) bool {
	settings := node.SettingsOf(g.Settings())
	return s.IsPresence() || slices.ContainsFunc(s.Parts(), func(part Destination) bool {
		return part.Queue != "" && settings.TakesDeadLetters(message.SwapMQTT(part.Queue))
	})
}

// LargestTransaction is the most messages that any client sends as one.
func (g *Group) LargestTransaction() int {
	largest := Count(1)
	for _, c := range g.Classes() {
		for _, p := range c.Publish {
			largest = max(largest, p.Transaction)
		}
		for _, s := range c.Subscribe {
			largest = max(largest, s.Transaction)
		}
	}
	return int(largest)
}

// LargestMessage is the size of the largest body.
func (g *Group) LargestMessage() (bytes int64) {
	for _, c := range g.Classes() {
		for _, p := range c.Publish {
			bytes = max(bytes, int64(p.Size))
		}
	}
	return bytes
}

func (g *Group) class(name string) *Class {
	classes := g.Classes()
	if i := slices.IndexFunc(classes, func(c *Class) bool { return c.Name == name }); i >= 0 {
		return classes[i]
	}
	return nil
}

// Validate implements config.Validator.
func (g *Group) Validate() error {
	g.Name = cmp.Or(g.Name, config.DefaultGroup)
	classes := g.Classes()
	switch err := checkName(g.Name); {
	case err != nil:
		return err
	case len(classes) == 0:
		return errors.New("a group needs devices or backends")
	case g.WhenFull == config.DropOldest || g.WhenFull == config.DeadLetter:
		return refuse("when_full", "a group can hold or refuse; only a policy removes messages")
	}
	for i, class := range classes {
		list, index, usual := "devices", i, deviceProtocols
		if i >= len(g.Devices) {
			list, index, usual = "backends", i-len(g.Devices), backendProtocols
		}
		if err := cmp.Or(class.chooseProtocol(usual), g.checkClass(class)); err != nil {
			return config.At(err, list, position(index))
		}
	}
	for i, a := range g.Operator {
		if err := a.checkIn(g); err != nil {
			return config.At(err, "operator", position(i))
		}
	}
	return nil
}

func (g *Group) checkSchedules(drain time.Duration) error {
	for _, c := range g.Classes() {
		for _, p := range c.Publish {
			if p.Delay.Most >= drain/time.Duration(p.Repeat+1) {
				return fmt.Errorf("%s is too short: what %s schedules for %s could still be waiting then", drain, c.Name, p.Name())
			}
		}
	}
	return nil
}

// checkClass checks what a class says of the others in its group.
func (g *Group) checkClass(class *Class) error {
	if g.class(class.Name) != class {
		return refuse("name", "the group already has a %q", class.Name)
	}
	for i, p := range class.Publish {
		if peer := p.Peer(); peer != "" && g.class(peer) == nil {
			return config.At(refuse(p.key(), "{%s} is neither %s nor a device or backend of this group", peer, Self), "publish", position(i))
		}
		if err := g.checkRoute(&class.Publish[i]); err != nil {
			return config.At(err, "publish", position(i), "via")
		}
	}
	for i := range class.Subscribe {
		if err := g.checkForward(&class.Subscribe[i]); err != nil {
			return config.At(err, "subscribe", position(i), "forward")
		}
	}
	return nil
}

func (g *Group) checkForward(s *Subscribe) error {
	if s.Forward == "" {
		return nil
	}
	for _, c := range g.Classes() {
		for _, p := range c.Publish {
			if p.Queue != "" && p.Overlaps(Destination{Queue: s.Forward}) {
				return fmt.Errorf("something else sends to %q too, so its messages could not be traced", s.Forward)
			}
		}
	}
	if g.leadsBack(s, s, map[*Subscribe]bool{}) {
		return fmt.Errorf("what is sent to %q would come back here, for ever", s.Forward)
	}
	return nil
}

// leadsBack reports whether what one entry forwards can reach another.
func (g *Group) leadsBack(from, to *Subscribe, seen map[*Subscribe]bool) bool {
	if from.Forward == "" || seen[from] {
		return false
	}
	seen[from] = true
	for _, c := range g.Classes() {
		for i := range c.Subscribe {
			if next := &c.Subscribe[i]; next.Overlaps(Destination{Queue: from.Forward}) && (next == to || g.leadsBack(next, to, seen)) {
				return true
			}
		}
	}
	return false
}

func position(i int) string { return strconv.Itoa(i + 1) }

func refuse(key, format string, values ...any) error {
	return config.At(fmt.Errorf(format, values...), key)
}
