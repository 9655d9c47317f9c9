package auth

import (
	"slices"
	"strings"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/auth/external"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// rights are the rules that apply to one login, with its names filled in.
type rights struct {
	state       *directory.State // what they were worked out from
	grant       *external.Grant  // and this, if not nil
	allow, deny []grant
	// listedOnly refuses what no rule allows. Without it, only what a rule denies is refused.
	listedOnly bool
	// listedTemporaries does the same for temporary destinations, which listedOnly spares.
	listedTemporaries bool
	// barred is a read-only operator with no allow rule of its own. Even to log in could end another's session.
	barred bool
}

type grant struct {
	actions uint8               // a bit for each actors.Action
	pattern message.Destination // zero for the temporary destinations
}

var actionsOf = map[config.Right]uint8{
	config.Read:   1 << actors.Read,
	config.Write:  1 << actors.Write,
	config.Create: 1 << actors.Create,
	config.All:    1<<actors.Read | 1<<actors.Write | 1<<actors.Create,
}

// rightsOf gathers the rules for a client. The user is nil if none is listed, and the name empty if it is anonymous.
func rightsOf(state *directory.State, user *directory.User, name, clientID string) rights {
	shared, own, roles := state.Rules, []config.Rule(nil), []config.RoleName(nil)
	if user != nil {
		own, roles = user.Rules, user.Roles
	} else if name == "" {
		own, roles = state.AnonymousRules, state.AnonymousRoles
	}
	if state.ACL != nil {
		shared, own = slices.Concat(shared, state.ACL.Everyone), slices.Concat(own, state.ACL.ByUser[name])
	}
	r := rights{listedOnly: state.ACL != nil || state.DenyByDefault, listedTemporaries: state.DenyByDefault}
	own = slices.Clip(own)
	for _, role := range roles {
		rules := state.Roles[string(role)]
		own = append(own, rules...)
		r.listedOnly = r.listedOnly || len(rules) == 0 // or a slip in a role's name would allow everything
	}
	if user != nil && user.Role == config.RoleReadOnly {
		shared = slices.DeleteFunc(slices.Clone(shared), isAllow)
		r.listedOnly, r.barred = true, !slices.ContainsFunc(own, isAllow)
	}
	for _, rule := range slices.Concat(shared, own) {
		pattern, exact := fillIn(rule, name, clientID)
		g := grant{pattern: pattern}
		for _, right := range slices.Concat(rule.Allow, rule.Deny) {
			g.actions |= actionsOf[right]
		}
		if !isAllow(rule) {
			r.deny = append(r.deny, g)
		} else if r.listedOnly = true; exact {
			r.allow = append(r.allow, g)
		}
	}
	return r
}

// rightsOfUnlisted is rightsOf for a user that another system vouches for. Where rights come by role, to hold none allows nothing.
func rightsOfUnlisted(state *directory.State, given *external.Grant, clientID string) rights {
	r := rightsOf(state, &directory.User{User: config.User{Rules: given.Rules, Roles: given.Roles}}, given.User, clientID)
	r.listedOnly = r.listedOnly || given.Limited || len(state.Roles) > 0
	return r
}

func isAllow(rule config.Rule) bool { return len(rule.Allow) > 0 }

// fillIn replaces %u and %c. The result is not exact if a name is missing, or holds
// a separator or wildcard: a client could choose its id to reach another's topics.
func fillIn(rule config.Rule, user, clientID string) (pattern message.Destination, exact bool) {
	pattern = rule.Destination()
	if rule.Literal || !strings.Contains(pattern.Name, "%") {
		return pattern, true
	}
	if rule.MQTT != "" {
		user, clientID = message.SwapMQTT(user), message.SwapMQTT(clientID)
	}
	fits := func(mark, name string) bool {
		return !strings.Contains(pattern.Name, mark) || name != "" && !strings.ContainsAny(name, ".*>")
	}
	exact = fits("%u", user) && fits("%c", clientID)
	pattern.Name = strings.NewReplacer("%u", user, "%c", clientID).Replace(pattern.Name)
	return pattern, exact
}

// decide applies the rules: deny wins. The two tests say when an allow rule's, and a deny rule's, pattern counts.
func (r *rights) decide(action actors.Action, to message.Destination, allowCounts, denyCounts func(pattern, name string) bool) bool {
	if !r.listedOnly && len(r.deny) == 0 {
		return true
	}
	for _, g := range r.deny {
		if g.concerns(action, to) && (to.IsTemporary() || denyCounts(g.pattern.Name, to.Name)) {
			return false
		}
	}
	if !r.listedOnly || to.IsTemporary() && !r.listedTemporaries || action == actors.Read && isTemporaryAdvisory(to) {
		return true
	}
	for _, g := range r.allow {
		if g.concerns(action, to) && (to.IsTemporary() || allowCounts(g.pattern.Name, to.Name) && !hidesSystemTopic(g.pattern.Name, to)) {
			return true
		}
	}
	return false
}

func (g grant) concerns(action actors.Action, to message.Destination) bool {
	return g.actions&(1<<action) != 0 && (g.pattern.Kind == to.Kind || g.pattern.IsZero() && to.IsTemporary())
}

// isTemporaryAdvisory picks the two topics that every JMS connection subscribes to unasked.
func isTemporaryAdvisory(to message.Destination) bool {
	return to == message.TopicNamed("ActiveMQ.Advisory.TempQueue") || to == message.TopicNamed("ActiveMQ.Advisory.TempTopic")
}

// hidesSystemTopic follows MQTT 4.7.2: a wildcard at the first level does not reach topics that start with "$".
func hidesSystemTopic(pattern string, to message.Destination) bool {
	return to.Kind == message.Topic && strings.HasPrefix(to.Name, "$") && !strings.HasPrefix(pattern, "$")
}
