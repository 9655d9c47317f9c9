package config

import (
	"errors"
	"fmt"
	"strconv"

	"actormq/internal/base/message"
)

// Subscriber is a durable subscription or, without a name, a filter of a stored MQTT session.
type Subscriber struct {
	ClientID string `json:"client_id"`
	Name     string `json:"name,omitempty"`
	Pattern
	Selector Selector `json:"selector,omitempty"`
	QoS      *int     `json:"qos,omitempty"` // 1 unless set
}

func (s *Subscriber) check() error {
	switch {
	case s.ClientID == "" || len(s.ClientID)+len(s.Name) > message.MaxNameBytes:
		return errors.New("a subscriber needs a client_id, of 64 KiB at most with its name")
	case s.Queue != "":
		return at("queue", errors.New("a subscriber reads topics; declare a queue under destinations"))
	case s.Name == "" && s.MQTT == "":
		return errors.New("it needs a name, as a durable subscription, or an mqtt filter, as an MQTT session")
	case s.Name == "" && s.Selector != "":
		return at("selector", errors.New("an MQTT session has none"))
	case s.QoS != nil && (s.Name != "" || *s.QoS > 2):
		return at("qos", errors.New("it is 0, 1 or 2, and only for an MQTT session, which has no name"))
	}
	return s.checkAlone()
}

func (g *Group) checkDeclared() error {
	for i, a := range g.Destinations {
		if to := a.Destination(); to.IsPattern() && (!to.IsQueue() || !g.feedsQueue(to.Name)) {
			return At(fmt.Errorf("%s is a pattern; only the queue of a virtual topic may have one in its name", a), "destinations", strconv.Itoa(i+1))
		}
	}
	seen := map[[2]string]bool{}
	for i, s := range g.Subscribers {
		key := [2]string{s.ClientID, s.Name}
		if seen[key] && s.Name != "" {
			return At(errors.New("an earlier entry has the same client_id and name"), "subscribers", strconv.Itoa(i+1))
		}
		seen[key] = true
	}
	return nil
}
