// Package link is a bridge's connection to its remote side: an MQTT broker, an OpenWire broker, an HTTP endpoint or another group.
// A link knows its protocol and nothing else. Names are the remote side's, and it keeps no message beyond its own life.
package link

import (
	"errors"
	"slices"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// Link is one connection. No method blocks.
type Link interface {
	// Send passes on messages, in order. The caller bounds how many are unsettled.
	Send([]Outgoing)
	// Confirm says that received messages are stored, in the order in which they came.
	Confirm([]Receipt)
	// Close ends it. Events may still follow.
	Close()
}

// Deduplicator is a Link whose remote side knows a message that it has had before, until it is told to forget it.
type Deduplicator interface {
	// Forget is for messages that will never be sent again.
	Forget([]Outgoing)
}

// Events is how a Link reports, from any goroutine. No method blocks.
type Events interface {
	// Opened comes once, and Send may be called from then on. Messages may be received before it.
	Opened(Opening)
	// Settled says that the remote side has a message or, with a refusal, will never take it.
	Settled(tag uint64, refusal error)
	Received(*message.Message, Receipt)
	// Ended is the last that counts. What is unsettled may or may not have arrived.
	Ended(error)
}

// Opening is what a link knows once it is open.
type Opening struct {
	// Untried says that nothing has been heard from the remote side yet.
	Untried bool
	// Window is the most that the remote side lets be unsettled, or 0.
	Window int
	// NoProperties says that it carries only a message's name and body.
	NoProperties bool
}

// Outgoing is a message to send.
type Outgoing struct {
	Tag uint64
	Msg *message.Message
	// InMQTT says that its name is to be shown in MQTT's spelling, where there is a choice.
	InMQTT bool
}

// Receipt is what a link needs to confirm a message.
type Receipt struct {
	bytes int
	reply frame // nil if none is due
}

// Options are what a link is opened with.
type Options struct {
	Events
	Group  string // the bridge's own
	Bridge *config.Bridge
	// In is what to subscribe to. An earlier link had Subscribed, and may have had any of Strays, as Subscriptions names them.
	In         []config.Mapping
	Subscribed map[string]uint8
	Strays     []string
	ClientID   string
	// Serve gives a socket to this broker's connector for bridges.
	Serve func(conn.Socket)
}

// Open starts to connect.
func Open(o Options) Link {
	switch o.Bridge.URL.Kind() {
	case config.ToMQTT:
		return openMQTT(o)
	case config.ToOpenWire:
		return openOpenWire(o)
	case config.ToHTTP:
		return openWebhook(o)
	}
	return openGroup(o)
}

// Subscriptions names what the remote side keeps for a bridge while it is away.
func Subscriptions(in []config.Mapping) (names []string) {
	for _, m := range in {
		if !m.Remote.IsQueue() {
			names = append(names, m.Remote.Name)
		}
	}
	return names
}

// unwanted names the subscriptions to end.
func (o *Options) unwanted() []string {
	wanted := Subscriptions(o.In)
	return slices.DeleteFunc(slices.Clone(o.Strays), func(name string) bool { return slices.Contains(wanted, name) })
}

// Causes for Events.Ended that call for more than another try.
var (
	// ErrHungUp says that the remote side closed the link in a way that may be its answer to a message.
	ErrHungUp = errors.New("the remote side closed the connection")
	// ErrBehind says that the link has passed over messages for want of room, and that a new one will be sent them again.
	ErrBehind = errors.New("messages came faster than they could be stored")
)

// RetryAfter is a cause for which the remote side has said how long to wait.
type RetryAfter struct {
	error
	Wait time.Duration
}

// RefusedForGood reports whether a group that has refused a message with this error would always do so.
func RefusedForGood(err error) bool {
	return errors.Is(err, actors.ErrInvalid) || errors.Is(err, actors.ErrBadName) || errors.Is(err, actors.ErrDenied) || errors.Is(err, actors.ErrNotFound) ||
		errors.Is(err, actors.ErrMessageTooLarge)
}

// defaultTimeout is how long the remote side may take to answer, or stay silent.
const defaultTimeout = 30 * time.Second

func (o *Options) timeout() time.Duration {
	if o.Bridge.Timeout == 0 {
		return defaultTimeout
	}
	return time.Duration(o.Bridge.Timeout)
}
