package config

import (
	"cmp"
	"errors"
	"slices"

	"actormq/internal/base/message"
)

// VirtualTopic has topics feed the queues that are named after them; actors.VirtualTopic says what each field does.
type VirtualTopic struct {
	Topic   string `json:"topic"`
	Prefix  string `json:"prefix,omitempty"`
	Postfix string `json:"postfix,omitempty"`

	SelectorAware     bool `json:"selector_aware,omitempty"`
	RememberSelectors bool `json:"remember_selectors,omitempty"`
	QueueRightsOnly   bool `json:"queue_rights_only,omitempty"`
}

// Naming says how its queues are named.
func (v *VirtualTopic) Naming() message.VirtualNaming {
	return message.VirtualNaming{Topic: v.Topic, Prefix: cmp.Or(v.Prefix, message.UsualNaming.Prefix), Postfix: v.Postfix}
}

func (v *VirtualTopic) check() error {
	if v.Topic == "" {
		return errors.New("it needs a topic, such as VirtualTopic.> " + quoteHint)
	} else if v.RememberSelectors && !v.SelectorAware {
		return at("remember_selectors", errors.New("it needs selector_aware"))
	}
	return cmp.Or(Pattern{Topic: v.Topic}.checkAlone(), v.Naming().Check())
}

// VirtualTopicsInUse returns those that are listed, or the usual one, or none.
func (g *Group) VirtualTopicsInUse() []VirtualTopic {
	if len(g.VirtualTopics) > 0 || g.UseVirtualTopics != nil && !*g.UseVirtualTopics {
		return g.VirtualTopics
	}
	return []VirtualTopic{{Topic: message.UsualNaming.Topic}}
}

func (g *Group) feedsQueue(name string) bool {
	return slices.ContainsFunc(g.VirtualTopicsInUse(), func(v VirtualTopic) bool {
		_, feeds := v.Naming().TopicOf(name)
		return feeds
	})
}

func (g *Group) checkVirtualTopics() error {
	if len(g.VirtualTopics) > 0 && g.UseVirtualTopics != nil && !*g.UseVirtualTopics {
		return at("use_virtual_topics", errors.New("it is off, but virtual_topics lists some"))
	}
	return nil
}
