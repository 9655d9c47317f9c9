package activemq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/migrate"
)

// account adds the notes on an element and on all that is inside it, and returns its verdict.
func (c *converter) account(e, parent *element) migrate.Verdict {
	if !e.opened {
		if !e.made {
			e.finding = unreadElement(e, parent)
		}
		c.Report.Add(e.Place, e.verdict, e.subject()+e.contents(), e.detail)
		c.accountUnknownValues(e)
		return e.verdict
	}
	first, inside := len(c.Report), []migrate.Verdict(nil)
	for _, a := range e.attributes {
		switch {
		case a.made:
		case a.read || slices.Contains(identifying, a.name):
			continue // the element's note speaks for it
		default:
			if a.finding = lookUp(e.name, a); a.unknown != "" {
				a.detail += ". Also, " + a.unknown
			}
		}
		c.Report.Add(a.Place, a.verdict, e.subject()+" "+a.name, a.detail)
		inside = append(inside, a.verdict)
	}
	for _, child := range e.children {
		inside = append(inside, c.account(child, e))
	}
	if !e.made && len(inside) > 0 { // it only holds others, and fares as the best of them
		if e.verdict = slices.Min(inside); e.verdict == migrate.NotCarried && aboutSecurity.MatchString(e.name) {
			e.notCarried("nothing that it holds is carried")
		} else if e.verdict == migrate.NotCarried {
			e.notNeeded("nothing that it holds is carried")
		}
	}
	if !e.reported && parent != nil {
		c.Report = slices.Insert(c.Report, first, migrate.Note{Place: e.Place, Verdict: e.verdict, Subject: e.subject(), Detail: e.detail})
	}
	return e.verdict
}

// accountUnknownValues names what could not be resolved inside an element that is reported as a whole.
func (c *converter) accountUnknownValues(whole *element) {
	for e := range whole.all() {
		for _, a := range e.attributes {
			if a.unknown != "" && !strings.HasPrefix(a.value, "#") { // a bean has a note of its own
				c.Report.Add(a.Place, whole.verdict, e.subject()+" "+a.name, a.unknown)
			}
		}
	}
}

// identifying are the attributes that tell an element from its like. No other value is shown, since it may hold a password.
var identifying = []string{"queue", "topic", "physicalName", "name", "username", "resource", "bean", "id"}

func (e *element) subject() string {
	subject := e.name
	if e.class != "" {
		subject += " " + e.class
	}
	for _, name := range identifying {
		if a := e.peek(name); a.given() && !strings.Contains(a.value, "@") {
			return fmt.Sprintf("%s %s=%.120q", subject, name, a.value)
		}
	}
	return subject
}

// contents names what is inside an element that is reported as a whole.
func (e *element) contents() string {
	const most = 8
	var names []string
	for inner := range e.all() {
		if inner.name != e.name && len(names) < most && !slices.Contains(names, inner.name) && !slices.Contains([]string{"bean", "ref", "list", "value"}, inner.name) {
			names = append(names, inner.name)
		}
	}
	switch {
	case len(names) > 0 && e.lastLine > e.Line:
		return fmt.Sprintf(" (to line %d, with %s)", e.lastLine, strings.Join(names, ", "))
	case len(names) > 0:
		return fmt.Sprintf(" (with %s)", strings.Join(names, ", "))
	}
	return ""
}

// unreadElement is the finding on an element that no part of the converter has taken.
func unreadElement(e, parent *element) finding {
	if known := lookUp(parent.name, &attribute{name: e.name}); known.verdict == migrate.NotCarried && known != notUnderstood && len(e.children)+len(e.attributes) == 0 {
		return notNeeded("it is empty")
	} else if known != notUnderstood {
		return known
	}
	switch class := cmp.Or(simpleName(e.class), e.name); {
	case e.name == "ref":
		return notCarried("no file that was read defines this bean, so what it would set is left out")
	case isInclusion(e):
		return notCarried("external entities and included files are not read. Write what it stands for in its place")
	case parent.name != "beans":
		return notUnderstood
	case strings.HasPrefix(e.class, "org.jasypt."):
		return notNeeded("nothing is decrypted; each encrypted value is listed by itself")
	case class == "Log4jLogQuery" || class == "springContextHook":
		return notNeeded("it serves ActiveMQ's own process")
	case class == "camelContext" || class == "routeContext":
		return notCarried("ActorMQ runs no Java. Run these routes in a Camel of their own, which connects as a client")
	}
	return notCarried("ActorMQ runs no Java, and nothing that is carried uses it")
}

// lookUp returns what is known of a setting that the converter does not read.
func lookUp(element string, a *attribute) finding {
	for _, owner := range []string{element, anyElement} {
		for _, s := range knownSettings[owner] {
			for name := range strings.FieldsSeq(s.names) {
				if name, usual, has := strings.Cut(name, "="); name == a.name && has && strings.EqualFold(strings.TrimSpace(a.value), usual) {
					return notNeeded("ActorMQ does the same")
				} else if name == a.name {
					return s.finding
				}
			}
		}
	}
	return notUnderstood
}
