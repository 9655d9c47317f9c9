package activemq

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// anyGroup, in an entry, stands for every client that has a group.
const anyGroup = "*"

// convertAuthorization makes a role of each group. ActiveMQ adds up the entries that match a name, as ActorMQ does its rules.
func (c *converter) convertAuthorization() {
	plugins := c.security.authorizers
	c.Config.DenyByDefault = len(plugins) > 0
	const closed = ". Everything is denied until you write roles"
	for _, plugin := range plugins {
		if len(plugins) > 1 {
			plugin.notCarried("a client needs the consent of each of several maps, which roles cannot say" + closed)
			continue
		}
		plugin.carried("as roles, with deny_by_default")
		if len(c.security.authenticators) == 0 {
			plugin.carried("as roles, with deny_by_default. There is no authentication plugin, so no client has one")
		}
		for _, m := range c.beans(plugin, "map") {
			if m.name == "authorizationMap" {
				c.convertAuthorizationMap(m)
			} else if strings.Contains(m.name, "LDAP") {
				m.notCarried("rights are not read from LDAP" + closed + ", each named after a group that the key ldap finds")
			} else {
				m.notCarried("only the entries of an authorizationMap can be read" + closed)
			}
		}
	}
}

func (c *converter) convertAuthorizationMap(m *element) {
	m.carried("admin becomes the right to create. A topic needs no creating, so the right to read or write one is enough")
	for _, e := range c.beansOf(m, "authorizationEntries", "authorizationEntry") {
		if isForTemporaries(e) {
			e.notNeeded("for temporary destinations ActiveMQ asks only the tempDestinationAuthorizationEntry")
			continue
		}
		names, err := c.covered(e)
		if slices.ContainsFunc(names, hasVariable) {
			err = errors.New("in a rule, %u and %c would stand for the user and the client id")
		}
		if err != nil {
			e.opened = false
			e.notCarried("%v. What it allows is denied", err)
			continue
		}
		c.grant(e, m, rulesFor(names))
	}
	for _, e := range c.beansOf(m, "defaultEntry", "authorizationEntry") {
		e.attr("queue", "topic")
		c.grant(e, m, rulesFor(everything))
	}
	temporary := c.beans(m, "tempDestinationAuthorizationEntry")
	if len(temporary) == 0 {
		c.Config.Rules = []config.Rule{{Allow: []config.Right{config.All}, Temporary: true}}
	}
	for _, e := range temporary {
		if e.name == "tempDestinationAuthorizationEntry" {
			e.attr("queue", "topic", "tempQueue", "tempTopic")
			c.grant(e, m, []config.Rule{{Temporary: true}})
		}
	}
}

func hasVariable(d message.Destination) bool {
	return strings.Contains(d.Name, "%u") || strings.Contains(d.Name, "%c")
}

func rulesFor(names []message.Destination) (rules []config.Rule) {
	for _, d := range names {
		rules = append(rules, config.Rule{Pattern: patternOf(d)})
	}
	return rules
}

// grant gives each group of an entry its rights under these rules.
func (c *converter) grant(entry, m *element, rules []config.Rule) {
	role := func(group string) string { return group }
	switch class := cmp.Or(entry.attr("groupClass").value, m.attr("groupClass").value); class {
	case "", "org.apache.activemq.jaas.GroupPrincipal":
	case "org.apache.activemq.jaas.UserPrincipal":
		role = userPrincipal
	default:
		entry.opened = false
		entry.notCarried("no login that is carried has a principal of the class %s. What it allows is denied", class)
		return
	}
	entry.carried("as rules of roles")
	rights := map[string][]config.Right{}
	for _, right := range []struct {
		attribute string
		is        config.Right
	}{{"read", config.Read}, {"write", config.Write}, {"admin", config.Create}} {
		a := entry.attr(right.attribute)
		groups, _ := a.text("")
		if a.guessed {
			a.notCarried("its groups may be in a file that could not be read, so none has this right")
			continue
		}
		for _, group := range list(groups) {
			if group != anyGroup {
				group = role(group)
			}
			if err := new(config.RoleName).UnmarshalText([]byte(group)); err != nil {
				a.notCarried("%v. That group does not have this right", err)
			} else if !slices.Contains(rights[group], right.is) {
				rights[group] = append(rights[group], right.is)
			}
		}
	}
	for group, allowed := range rights {
		for _, rule := range rules {
			c.addRule(group, rule, allowed)
		}
	}
}

func (c *converter) addRule(role string, rule config.Rule, allowed []config.Right) {
	rule.Allow = allowed
	// In ActiveMQ, whoever may read a topic may subscribe to it durably.
	if rule.Destination().Kind == message.Topic && slices.Contains(allowed, config.Read) && !slices.Contains(allowed, config.Create) {
		rule.Allow = append(slices.Clip(allowed), config.Create)
	}
	if len(rule.Allow) == 3 {
		rule.Allow = []config.Right{config.All}
	}
	if c.Config.Roles == nil {
		c.Config.Roles = config.Roles{}
	}
	c.Config.Roles[role] = append(c.Config.Roles[role], rule)
}

// rolesOf returns those of a login's principals that some entry names.
func (c *converter) rolesOf(l login) (roles []config.RoleName) {
	if len(l.principals) == 0 {
		return nil
	}
	for _, name := range append(slices.Clip(l.principals), anyGroup) {
		if c.Config.Roles[name] != nil && !slices.Contains(roles, config.RoleName(name)) {
			roles = append(roles, config.RoleName(name))
		}
	}
	return roles
}
