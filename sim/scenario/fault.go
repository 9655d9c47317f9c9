package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"actormq/internal/server/config"
)

// Timing says when a fault or an action happens, and how long it lasts.
type Timing struct {
	Every config.Duration `json:"every"` // on average, for each client
	At    []Span          `json:"at"`    // to all at once
	For   Span            `json:"for"`
}

// check is for the thing that is called what, and that lasts or does not.
func (t *Timing) check(what string, lasts bool) error {
	switch {
	case t.Every == 0 && len(t.At) == 0:
		return fmt.Errorf(`%s needs "every" or "at", to say when`, what)
	case lasts && t.For.Most == 0:
		return fmt.Errorf(`%s needs "for", to say how long it lasts`, what)
	case !lasts && t.For.Most > 0:
		return refuse("for", "%s takes no time", what)
	}
	return nil
}

func (t *Timing) checkWithin(duration config.Duration) error {
	if slices.ContainsFunc(t.At, func(at Span) bool { return at.Most >= time.Duration(duration) }) {
		return refuse("at", "it is not within the duration, %s", time.Duration(duration))
	}
	return nil
}

// Fault is something that goes wrong, once or again and again.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// On lists classes, as CLASS or GROUP/CLASS; for an actor crash, kinds of actor; for a group's, groups. Empty means all.
	// For any other fault of a cluster it names a node.
	On []string `json:"on"`
	Timing
	By    Span        `json:"by"`    // what a delay adds to each packet, or a slow disk to each sync
	Room  config.Size `json:"room"`  // what a disk that fills has left at first
	Shape Shape       `json:"shape"` // of a fault of the network; any if empty
	// During puts a fault of the broker off until it next writes such a thing.
	During Write `json:"during"`
}

// Hits reports whether a client's fault applies to this class.
func (f *Fault) Hits(g *Group, c *Class) bool {
	return len(f.On) == 0 || slices.ContainsFunc(f.On, func(on string) bool { return names(on, g, c) })
}

func names(on string, g *Group, c *Class) bool { return on == c.Name || on == g.Name+"/"+c.Name }

// Validate implements config.Validator.
func (f *Fault) Validate() error {
	slows := f.Kind == Delay || f.Kind == SlowDisk || f.Kind == SlowNetwork
	switch err := f.check("the fault "+string(f.Kind), !slices.Contains(instantFaults, f.Kind)); {
	case f.Kind == "":
		return errors.New(`a fault needs a "kind"`)
	case err != nil:
		return err
	case slows && f.By.Most == 0:
		return fmt.Errorf(`the fault %s needs "by", to say how much slower`, f.Kind)
	case !slows && f.By.Most > 0:
		return refuse("by", "it is only for %s, %s and %s", Delay, SlowDisk, SlowNetwork)
	case f.Room > 0 && f.Kind != FullDisk:
		return refuse("room", "it is only for %s", FullDisk)
	case f.During != "" && !f.Kind.OfBroker():
		return refuse("during", "it is only for the broker's own faults: %v", brokerFaults)
	case f.Shape != "" && !f.Kind.OfNetwork():
		return refuse("shape", "it is only for %v", networkFaults)
	}
	return nil
}

func (f *Fault) checkAmong(groups []Group) error {
	if f.aimed() {
		return nil
	}
	for _, on := range f.On {
		switch f.Kind {
		case ActorCrash:
			if !slices.Contains(ActorKinds, on) {
				return refuse("on", "%q is not one of %v", on, ActorKinds)
			}
		case GroupCrash:
			if !slices.ContainsFunc(groups, func(g Group) bool { return g.Name == on }) {
				return refuse("on", "no group is named %q", on)
			}
		default:
			if !slices.ContainsFunc(groups, func(g Group) bool {
				return slices.ContainsFunc(g.Classes(), func(c *Class) bool { return names(on, &g, c) })
			}) {
				return refuse("on", "no device or backend is named %q", on)
			}
		}
	}
	return nil
}

// FaultKind is a way to go wrong.
type FaultKind string

// The faults of a client and its network, those of the broker, those that only a cluster can have, and an operator's changes of one.
const (
	Tunnel   FaultKind = "tunnel"
	Handover FaultKind = "handover"
	HalfOpen FaultKind = "half-open"
	Cut      FaultKind = "cut"
	Delay    FaultKind = "delay"
	Absence  FaultKind = "absence"
	Kill     FaultKind = "kill"
	Stall    FaultKind = "stall"
	BadLogin FaultKind = "bad-login"

	ActorCrash FaultKind = "actor-crash"
	GroupCrash FaultKind = "group-crash"
	PowerCut   FaultKind = "power-cut"
	Restart    FaultKind = "restart"
	SlowDisk   FaultKind = "slow-disk"
	FullDisk   FaultKind = "full-disk"
	NodeKill   FaultKind = "node-kill"
	Freeze     FaultKind = "freeze"

	Partition     FaultKind = "partition"
	SlowNetwork   FaultKind = "slow-network"
	LinkReset     FaultKind = "link-reset"
	LostDisk      FaultKind = "lost-disk"
	JournalDamage FaultKind = "journal-damage"
	RecordDamage  FaultKind = "record-damage"
	ClockJump     FaultKind = "clock-jump"
	FormCluster   FaultKind = "form-cluster"

	AddNode     FaultKind = "add-node"
	RemoveNode  FaultKind = "remove-node"
	ReplaceNode FaultKind = "replace-node"
	Drain       FaultKind = "drain"
	MoveGroup   FaultKind = "move-group"
)

var (
	clientFaults  = []FaultKind{Tunnel, Handover, HalfOpen, Cut, Delay, Absence, Kill, Stall, BadLogin}
	networkFaults = []FaultKind{Partition, SlowNetwork, LinkReset}
	changes       = []FaultKind{AddNode, RemoveNode, ReplaceNode, Drain, MoveGroup}
	clusterFaults = slices.Concat(networkFaults, changes, []FaultKind{LostDisk, JournalDamage, RecordDamage, ClockJump, FormCluster})
	brokerFaults  = slices.Concat([]FaultKind{ActorCrash, GroupCrash, PowerCut, Restart, SlowDisk, FullDisk, NodeKill, Freeze}, clusterFaults)
	instantFaults = []FaultKind{Handover, HalfOpen, Cut, BadLogin, ActorCrash, GroupCrash, LinkReset, RecordDamage, ClockJump, FormCluster,
		AddNode, RemoveNode, ReplaceNode, MoveGroup}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *FaultKind) UnmarshalText(text []byte) error {
	return config.OneOf(k, text, slices.Concat(clientFaults, brokerFaults)...)
}

// OfBroker reports whether the fault is inside the broker, where only a simulation can put it.
func (k FaultKind) OfBroker() bool { return slices.Contains(brokerFaults, k) }

// OfNetwork reports whether the fault is between a cluster's nodes.
func (k FaultKind) OfNetwork() bool { return slices.Contains(networkFaults, k) }

// IsChange reports whether it is an operator's change of a cluster.
func (k FaultKind) IsChange() bool { return slices.Contains(changes, k) }

// ActorKinds are the actors that can be crashed.
var ActorKinds = []string{"queue", "topic", "session", "subscription", "group", "connection", "scheduler", "janitor", "bridge", "bridge-connection"}

// Write is something that the broker stores, in a moment too short for a fault to meet it by chance.
type Write string

// The writes that a fault can wait for.
const (
	WritingFanOut   Write = "fan-out"
	WritingReplay   Write = "retained-replay"
	WritingPrepared Write = "xa-prepare"
	WritingSchedule Write = "schedule"
	WritingRemoval  Write = "removal"
	WritingDeletion Write = "deletion"
	WritingWill     Write = "will"
	WritingSnapshot Write = "snapshot"
	WritingVote     Write = "election"
	WritingChange   Write = "change"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Write) UnmarshalText(text []byte) error {
	return config.OneOf(w, text, WritingFanOut, WritingReplay, WritingPrepared, WritingSchedule, WritingRemoval, WritingDeletion, WritingWill,
		WritingSnapshot, WritingVote, WritingChange)
}
