package activemq

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// forwarding is the routes that one element asks for.
type forwarding struct {
	routes []config.Route
	source *element
}

func (c *converter) convertInterceptors() {
	interceptors := c.beans(c.broker, "destinationInterceptors")
	virtual, mirrored := c.broker.attr("useVirtualTopics").as("use_virtual_topics"), c.broker.attr("useMirroredQueues").as("a route")
	var wanted []forwarding
	if len(interceptors) > 0 {
		const replaced = "destinationInterceptors takes the place of what it would add"
		virtual.notNeeded(replaced)
		mirrored.notNeeded(replaced)
	} else {
		if virtual.flag(true) {
			c.Config.VirtualTopics = []config.VirtualTopic{{Topic: message.UsualNaming.Topic}}
		}
		if mirrored.flag(false) {
			wanted = append(wanted, forwarding{mirror(&element{}), &element{Place: mirrored.Place, name: "useMirroredQueues"}})
		}
	}
	for _, e := range interceptors {
		switch e.name {
		case "virtualDestinationInterceptor":
			wanted = append(wanted, c.convertVirtualDestinations(e)...)
		case "mirroredQueue":
			e.carried("as a route")
			wanted = append(wanted, forwarding{mirror(e), e})
		default:
			c.unknownPlugin(e)
		}
	}
	if len(wanted) > 0 {
		c.addRoutes(wanted)
	}
	c.finishVirtualTopics()
}

func (c *converter) convertVirtualDestinations(interceptor *element) (wanted []forwarding) {
	for _, e := range c.beans(interceptor, "virtualDestinations") {
		switch e.name {
		case "virtualTopic":
			c.convertVirtualTopic(e)
		case "compositeQueue":
			wanted = append(wanted, forwarding{c.convertComposite(e, message.Queue), e})
		case "compositeTopic":
			wanted = append(wanted, forwarding{c.convertComposite(e, message.Topic), e})
		}
	}
	return wanted
}

// addRoutes takes all the routes or, if the broker would refuse them, each element's that it takes with those before.
func (c *converter) addRoutes(wanted []forwarding) {
	var all []config.Route
	for _, f := range wanted {
		all = append(all, f.routes...)
	}
	if migrate.Check(config.Group{Routes: all}) == nil {
		c.Config.Routes, c.forwardings = all, wanted
		return
	}
	for _, f := range wanted {
		more := slices.Concat(c.Config.Routes, f.routes)
		if err := migrate.Check(config.Group{Routes: more}); err != nil {
			f.source.opened = false
			f.source.notCarried("%v. Nothing is forwarded, and messages stay where they are sent", err)
		} else {
			c.Config.Routes, c.forwardings = more, append(c.forwardings, f)
		}
	}
}

// noteUnrouted names the routes whose queues get messages from the broker itself. ActiveMQ forwards those too.
func (c *converter) noteUnrouted() {
	fed := []string{"ActiveMQ.DLQ"}
	for _, p := range c.Config.Policies {
		if before, _, each := strings.Cut(p.DeadLetterQueue, "{name}"); each && strings.HasSuffix(before, ".") {
			fed = append(fed, before+">")
		} else if p.DeadLetterQueue != "" {
			fed = append(fed, strings.ReplaceAll(p.DeadLetterQueue, "{name}", "*"))
		}
	}
	virtual := c.Config.VirtualTopics
	if virtual == nil && c.Config.UseVirtualTopics == nil {
		virtual = []config.VirtualTopic{{Topic: message.UsualNaming.Topic}}
	}
	for _, v := range virtual {
		fed = append(fed, cmp.Or(v.Prefix, message.UsualNaming.Prefix)+v.Topic)
	}
	for _, f := range c.forwardings {
		if slices.ContainsFunc(f.routes, func(r config.Route) bool {
			return r.Queue != "" && slices.ContainsFunc(fed, func(pattern string) bool { return message.Overlaps(pattern, r.Queue) })
		}) {
			c.Report.Add(f.source.Place, migrate.NotCarried, f.source.subject()+", for dead letters and the copies of a virtual topic",
				"routes do not apply to those, so they go to their own queue alone")
		}
	}
}

func mirror(e *element) []config.Route {
	prefix, prefixKnown := e.attr("prefix").text("VirtualTopic.Mirror.")
	postfix, postfixKnown := e.attr("postfix").text("")
	if !prefixKnown || !postfixKnown {
		e.notCarried("its topics' names are not known, so no queue is mirrored")
		return nil
	}
	return []config.Route{{Pattern: config.Pattern{Queue: ">"}, To: []config.Target{config.Target("topic://" + prefix + "{name}" + postfix)}}}
}

func (c *converter) convertComposite(e *element, kind message.DestinationKind) (routes []config.Route) {
	sources, err := names(kind, e.attr("name"))
	if err != nil {
		e.opened = false
		e.notCarried("%v. Nothing is forwarded", err)
		return nil
	}
	e.carried("as routes")
	branches, complete := c.readForwardTo(e)
	only := e.attr("forwardOnly").as("forward_only")
	forwardOnly, keepUnmatched := only.flag(true), e.attr("sendWhenNotMatched").as("forward_only").flag(false)
	if !complete && (forwardOnly || keepUnmatched) {
		forwardOnly, keepUnmatched = false, false
		e.notCarried("one of its targets is not carried. So that nothing is lost, %s keeps a copy of every message, beside those that are forwarded", sources[0])
	}
	for _, source := range sources {
		for _, route := range branches {
			route.Pattern, route.ForwardOnly = patternOf(source), keepUnmatched || forwardOnly && route.Selector == ""
			if len(route.To) > 0 || forwardOnly && !keepUnmatched {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// readForwardTo returns a route for each selector, without a source. The first has no selector, and perhaps no target.
func (c *converter) readForwardTo(composite *element) (branches []config.Route, complete bool) {
	branches, complete = []config.Route{{}}, true
	for _, e := range c.beans(composite, "forwardTo") {
		branch, err := c.readTarget(e)
		if err != nil {
			e.notCarried("%v. Nothing is forwarded to it", err)
			complete = false
			continue
		}
		e.carried("as a route's target")
		if i := slices.IndexFunc(branches, func(r config.Route) bool { return r.Selector == branch.Selector }); i >= 0 {
			branches[i].To = append(branches[i].To, branch.To...)
		} else {
			branches = append(branches, branch)
		}
	}
	return branches, complete
}

func (c *converter) readTarget(e *element) (branch config.Route, err error) {
	var targets []message.Destination
	if e.name != "filteredDestination" {
		targets, err = named(e)
	} else if selector, ok := e.attr("selector").text(""); !ok {
		err = errors.New("its selector is not known")
	} else {
		branch.Selector = config.Selector(selector)
		targets, err = c.covered(e)
	}
	if err != nil {
		return branch, err
	}
	for _, target := range targets {
		branch.To = append(branch.To, config.Target(target.String()))
	}
	alone := branch
	alone.Topic = "$SYS" // from which nothing can loop
	return branch, migrate.Check(config.Group{Routes: []config.Route{alone}})
}

func (c *converter) convertVirtualTopic(e *element) {
	name := e.attr("name")
	if !name.given() {
		name = &attribute{name: "name", value: ">"}
	}
	topics, err := names(message.Topic, name)
	prefix, prefixKnown := e.attr("prefix").text(message.UsualNaming.Prefix)
	postfix, postfixKnown := e.attr("postfix").text("")
	if err == nil && (!prefixKnown || !postfixKnown || prefix == "") {
		err = errors.New("it needs a prefix")
	}
	v := config.VirtualTopic{Prefix: prefix, Postfix: postfix, SelectorAware: e.attr("selectorAware").as("selector_aware").flag(false)}
	if prefix == message.UsualNaming.Prefix {
		v.Prefix = ""
	}
	var all []config.VirtualTopic
	for _, topic := range topics {
		v.Topic = topic.Name
		all = append(all, v)
	}
	if err == nil {
		err = migrate.Check(config.Group{VirtualTopics: all})
	}
	if err != nil {
		e.opened = false
		e.notCarried("%v. Its queues get nothing", err)
		return
	}
	e.carried("as virtual_topics")
	c.Config.VirtualTopics = append(c.Config.VirtualTopics, all...)
}

func (c *converter) finishVirtualTopics() {
	for i := range c.Config.VirtualTopics {
		v := &c.Config.VirtualTopics[i]
		v.RememberSelectors, v.QueueRightsOnly = v.SelectorAware && c.remembersSelectors, len(c.security.authorizers) > 0
	}
	switch topics := c.Config.VirtualTopics; {
	case len(topics) == 0:
		c.Config.UseVirtualTopics = new(false)
	case len(topics) == 1 && topics[0] == config.VirtualTopic{Topic: message.UsualNaming.Topic}:
		c.Config.VirtualTopics = nil
	}
}

func (c *converter) convertDestinations() {
	for _, e := range c.beans(c.broker, "destinations") {
		all, err := named(e)
		declared := config.Group{VirtualTopics: c.Config.VirtualTopics, UseVirtualTopics: c.Config.UseVirtualTopics}
		for _, d := range all {
			declared.Destinations = append(declared.Destinations, config.Target(d.String()))
		}
		if err == nil {
			err = migrate.Check(declared)
		}
		if err != nil {
			e.notCarried("%v. It is not made at the start", err)
			continue
		}
		e.carried("as destinations")
		c.Config.Destinations = append(c.Config.Destinations, declared.Destinations...)
	}
}
