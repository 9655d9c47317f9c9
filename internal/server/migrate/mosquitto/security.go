package mosquitto

import (
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/config"
)

// access is who may come in through a listener, and what they may do.
type access struct {
	anonymous      bool
	passwords, acl string
}

// convertSecurity opens the listeners whose security can be carried. Logins and rules are a group's, so listeners
// that differ in them get a group each, and bridges give those groups one set of topics again.
func (c *converter) convertSecurity(all []*listener) {
	var open []*listener
	var kinds []access
	groups := map[access]*config.Declared{}
	for _, l := range all {
		a := c.accessOf(l)
		if l.closedBy != nil {
			l.voidAll("its listener stays closed, for the line at " + l.closedBy.String())
			continue
		}
		if groups[a] == nil {
			groups[a], kinds = &config.Declared{PasswordFile: a.passwords, ACLFile: a.acl}, append(kinds, a)
			groups[a].AllowAnonymous = a.anonymous
		}
		groups[a].AllowUnlistedCertificates = groups[a].AllowUnlistedCertificates || l.namesUsers()
		if i := slices.Index(kinds, a); i > 0 {
			l.Group = fmt.Sprint("listeners-", i+1)
		} else if c.perListener() {
			l.Group = config.DefaultGroup
		}
		open = append(open, l)
	}
	c.open(open)
	c.Config.Suspended = c.suspends()
	for i, a := range kinds {
		c.declare(i, groups[a], len(kinds) > 1)
	}
	if len(kinds) > 1 {
		c.Comments["groups"] = "These listeners have logins or rules of their own. Each bridge gives its group the topics of the default group."
		c.global.get("per_listener_settings").carried("as %d groups, joined by bridges. Client ids, shared subscriptions and topics that start with $ are each group's own", len(kinds))
	} else {
		c.global.get("per_listener_settings").notNeeded("the open listeners have the same logins and rules")
	}
}

func (c *converter) declare(i int, g *config.Declared, oneOfSeveral bool) {
	home := &c.Config.Declared
	g.PreferCertificates = g.AllowUnlistedCertificates
	if i == 0 {
		home.AllowAnonymous, home.AllowUnlistedCertificates, home.RequireOwnListener = g.AllowAnonymous, g.AllowUnlistedCertificates, oneOfSeveral
		home.PasswordFile, home.ACLFile, home.PreferCertificates = g.PasswordFile, g.ACLFile, g.PreferCertificates
		return
	}
	everything := []config.Flow{{Pattern: "mqtt://#"}}
	g.Bridges = []config.Bridge{{Name: "topics", URL: "group://" + config.DefaultGroup, In: everything, Out: everything}}
	g.Suspended, g.Limits, g.Policies, g.RequireOwnListener = home.Suspended, home.Limits, home.Policies, true
	if c.Config.Groups == nil {
		c.Config.Groups = map[string]config.Declared{}
	}
	c.Config.Groups[fmt.Sprint("listeners-", i+1)] = *g
}

const noPlugins = "the broker runs no plugin, and this one may decide who does what. Write its users and rules as keys, or use jwt, http_auth or ldap"

func (c *converter) accessOf(l *listener) access {
	s := c.global
	if c.perListener() {
		s = l.section
		for _, o := range s["plugin"] {
			l.close(o, noPlugins)
		}
	}
	anonymous, passwords, acl := s.get("allow_anonymous"), s.get("password_file"), s.get("acl_file")
	a := access{anonymous.flag(c.localOnly()), c.path(passwords), c.path(acl)}
	rules := c.checkFiles(passwords, acl)
	if a.anonymous && passwords == nil && rules != nil && !l.namesUsers() && hasNamedUsers(rules) {
		anonymous.notCarried("with no password file, Mosquitto believes the name that a client gives. Here that client is anonymous, and has the anonymous clients' rules")
	}
	if o := l.get("use_username_as_clientid"); o.flag(false) && (a.anonymous || acl != nil && (rules == nil || usesClientID(rules))) {
		l.close(o, "clients choose their own ids, so they could come in without a name, or reach another's topics through %c. Use %u in its place")
	} else if o.flag(false) {
		o.notCarried("clients keep the ids that they give, and no user can take over another's")
	}
	// A broker with no logins at all would be open to the clients on its own machine.
	if !a.anonymous && passwords == nil && !l.namesUsers() && l.closedBy == nil && c.global["plugin"] == nil {
		for _, o := range []*option{l.get("listener"), l.get("port"), l.get("bind_address"), anonymous} {
			if l.closedBy == nil {
				l.close(o, "with no password_file and no allow_anonymous true, Mosquitto 2 lets nobody in either")
			}
		}
	}
	return a
}

// checkFiles tries the two files, which stay as they are. It returns the rules, if there are any and they can be read.
func (c *converter) checkFiles(passwords, acl *option) (rules *config.ACL) {
	const unusable = "the broker will not start until this is mended: %v"
	if passwords != nil {
		passwords.carried("the same file is read")
		if err := config.ReadPasswordFile(c.path(passwords), map[string]config.User{}); err != nil {
			passwords.notCarried(unusable, err)
		}
	}
	if acl == nil {
		return nil
	}
	rules, err := config.ReadACLFile(c.path(acl))
	if acl.carried("the same file is read"); err != nil {
		acl.notCarried(unusable, err)
		return nil
	}
	if slices.ContainsFunc(rules.Everyone, func(r config.Rule) bool { return r.Deny != nil }) {
		acl.carried(`the same file is read. A "pattern deny" also wins over a user's "topic" lines, which in Mosquitto it does not`)
	}
	return rules
}

func hasNamedUsers(rules *config.ACL) bool {
	for name := range rules.ByUser {
		if name != "" {
			return true
		}
	}
	return slices.ContainsFunc(rules.Everyone, func(r config.Rule) bool { return strings.Contains(r.MQTT, "%u") })
}

func usesClientID(rules *config.ACL) bool {
	return slices.ContainsFunc(rules.Everyone, func(r config.Rule) bool { return strings.Contains(r.MQTT, "%c") })
}

// suspends reports whether something guards the whole of Mosquitto, and is not carried.
func (c *converter) suspends() bool {
	var places []string
	for _, o := range c.lines {
		var why string
		switch name := usualName(o.name); {
		case o.kind == unknown:
			why = "Mosquitto 2.0 has no such option, and it may have a part in security. If it has none, remove it and convert again"
		case name == "plugin" && !c.perListener():
			why = noPlugins
		case name == "clientid_prefixes":
			why = "clients can have any id. To accept that, remove this line and convert again"
		default:
			continue
		}
		o.notCarried("%s. Until then every login is refused (suspended: true)", why)
		places = append(places, fmt.Sprint("line ", o.Line))
	}
	if places != nil {
		c.Comments["suspended"] = "Every login is refused: see the report on " + strings.Join(places[:min(len(places), 10)], ", ") + "."
	}
	return places != nil
}
