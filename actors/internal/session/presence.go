package session

import (
	"encoding/json"
	"strings"

	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// presenceTopic is $SYS/presence/CLIENT-ID, with the id as one level in every protocol.
func presenceTopic(clientID string) message.Destination {
	return message.TopicNamed("$SYS.presence." + message.SwapMQTT(levelEscapes.Replace(clientID)))
}

var levelEscapes = strings.NewReplacer("%", "%25", "/", "%2F", "+", "%2B", "#", "%23", "*", "%2A", ">", "%3E", "\x00", "%00")

// Watched reports whether anyone would get a client's presence events. If not, they cost nothing.
func Watched(g *state.Group, clientID string) (watched bool) {
	topic := presenceTopic(clientID)
	if topic.Check() == nil && g.Settings().HasRoute(topic) {
		return true
	}
	g.View(func(v state.View) {
		watched = topic.Check() == nil && len(v.Routes(topic).Routes)+len(v.Routes(message.TopicNamed(state.ConnectionAdvisory)).Routes) > 0
	})
	return watched
}

// Events returns the sends that announce a client's coming or, given the reason, its going.
//
// A connection publishes its own events, as its first and last sends, and
// a session admits one connection at a time, so a client id's events alternate.
func Events(g *state.Group, who record.Presence, from *state.Producer, reason string) []state.Send {
	event, now := "connected", g.Now()
	if reason != "" {
		event = "disconnected"
	}
	body, _ := json.Marshal(struct { // strings and a number cannot fail
		Event string `json:"event"`
		record.Presence
		At     int64  `json:"at"`
		Reason string `json:"reason,omitempty"`
	}{event, who, now, reason})
	sys := &message.Message{To: presenceTopic(who.ClientID), Body: body, Kind: message.TextBody, Persistent: true, QoS: 1, Priority: message.DefaultPriority}
	from.AssignID(sys, now)
	return []state.Send{
		{Msg: sys, Exempt: state.Overdraw, NoWait: true, Options: &state.Options{Op: state.Announce(sys, who, reason == "")}},
		{Msg: g.ConnectionEvent(who, event), Exempt: state.Overdraw, NoWait: true},
	}
}
