package activemq

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
	"actormq/internal/server/password"
)

// security gathers who may log in, and with which rights. What cannot be carried of it lets nobody in.
type security struct {
	authenticators, authorizers []*element

	logins    []login
	anonymous *login
	// suspendedBy lists the places of what was not understood, and may guard the broker.
	suspendedBy []string
}

// login is a user of ActiveMQ's.
type login struct {
	migrate.Place
	element        string // that declares it, if one does
	name, password string
	subject        string // of its certificate, if it has that in place of a password
	// principals are its groups, and under JAAS its userPrincipal.
	principals []string
	// barred says why it cannot log in, if it cannot.
	barred string
}

// userPrincipal names the role of an entry that lists users where others list groups.
func userPrincipal(name string) string { return "user:" + name }

func (c *converter) suspend(e *element, why string) {
	e.opened = false
	e.notCarried("%s. Until then every login is refused (suspended: true)", why)
	c.security.suspendedBy = append(c.security.suspendedBy, fmt.Sprintf("line %d", e.Line))
}

func (c *converter) convertSecurity() {
	s := &c.security
	for i, plugin := range s.authenticators {
		switch {
		case i < len(s.authenticators)-1:
			plugin.notNeeded("ActiveMQ asks only the last authentication plugin")
		case plugin.name == "simpleAuthenticationPlugin":
			c.convertSimpleLogins(plugin)
		default:
			c.convertJAAS(plugin)
		}
	}
	c.convertAuthorization()
	c.suspendForUnread()
	for _, l := range s.logins {
		c.addUser(l)
	}

	switch {
	case s.anonymous != nil:
		c.Config.AllowAnonymous, c.Config.AnonymousRoles = true, c.rolesOf(*s.anonymous)
	case len(s.authenticators)+len(s.authorizers)+len(s.suspendedBy) == 0:
		c.Config.AllowAnonymous = true
		c.Comments["allow_anonymous"] = "ActiveMQ checked no logins: anyone who reaches a port may do everything."
		c.Report.Add(c.broker.Place, migrate.Carried, "no authentication plugin", "as allow_anonymous: anyone who reaches a port may do everything, as in ActiveMQ")
	case len(c.Config.Users) == 0:
		c.Config.Users = map[string]config.User{"nobody": {Suspended: true}}
		c.Comments["users"] = "No login could be carried. This entry keeps the broker checking logins, which it does only once it has a user."
	}
	if len(s.suspendedBy) > 0 {
		c.Config.Suspended = true
		c.Comments["suspended"] = "Every login is refused, since what may guard ActiveMQ was not carried: see the report on " + strings.Join(s.suspendedBy, ", ") + "."
	}
}

var aboutSecurity = regexp.MustCompile(`(?i)authenticat|authoriz|plugin`)

// changesBeans matches those of Spring's tools that can give the broker a plugin from outside its own element.
var changesBeans = regexp.MustCompile(`^(PropertyOverrideConfigurer|property-override|MethodInvoking(Factory)?Bean)$`)

// suspendForUnread looks for what the converter has not understood, and that could hold or be a guard.
func (c *converter) suspendForUnread() {
	var inspect func(e *element)
	inspect = func(e *element) {
		switch {
		case e.made && !e.opened:
		case isInclusion(e):
			c.suspend(e, "external entities and included files are not read, and this one may have a part in security. Write what it stands for in its place")
		case !e.opened && aboutSecurity.MatchString(e.name):
			c.suspend(e, "it is not understood in this place, and may have a part in security. Move it or take it out")
		default:
			for _, child := range e.children {
				inspect(child)
			}
		}
	}
	inspect(c.broker)
	for _, e := range c.defined {
		if !changesBeans.MatchString(cmp.Or(simpleName(e.class), e.name)) {
			continue
		} else if used := c.reachable(e); slices.Contains(used, c.broker) || !slices.ContainsFunc(used, c.refersToJetty) {
			c.unknownPlugin(e)
		}
	}
	for _, e := range c.unreadImports {
		if name := path.Base(e.peek("resource").value); !slices.Contains(c.options.Harmless, name) && name != "jetty.xml" && name != "jetty-spring.xml" {
			c.suspend(e, e.detail+", and it may have a part in security. If it has none, convert again with --harmless "+name)
		}
	}
	if parent := c.broker.attr("parent"); parent.given() {
		heir := &element{Place: parent.Place}
		c.suspend(heir, "what a bean inherits is not read, and may have a part in security. Write it out in the broker")
		parent.finding = heir.finding
	}
}

func (c *converter) convertSimpleLogins(plugin *element) {
	plugin.carried("as users")
	if open := plugin.attr("anonymousAccessAllowed").as("allow_anonymous"); open.guessed {
		open.notCarried("its value may be in a file that could not be read, so a login is needed")
	} else if open.flag(false) {
		group, _ := plugin.attr("anonymousGroup").as("anonymous_roles").text("anonymous")
		c.security.anonymous = &login{principals: []string{group}}
	}
	for _, e := range c.beansOf(plugin, "users", "authenticationUser") {
		name, known := e.attr("username").text("")
		secret := e.attr("password")
		groups, _ := e.attr("groups").text("")
		if !known {
			e.notCarried("its name is not known, so this user cannot log in")
			continue
		}
		l := login{Place: e.Place, element: e.name, name: name, password: secret.value, principals: list(groups), barred: secret.unknown}
		if secret.guessed {
			l.barred = "it may be in a file that could not be read"
		}
		if l.barred != "" {
			l.barred = "its password is not known: " + l.barred
		}
		secret.unknown, e.reported = "", true // addUser speaks for both
		c.security.logins = slices.DeleteFunc(c.security.logins, func(earlier login) bool {
			if earlier.name == name {
				c.Report.Add(earlier.Place, migrate.NotNeeded, fmt.Sprintf("%s %q", e.name, name), fmt.Sprintf("line %d replaces it", e.Line))
			}
			return earlier.name == name
		})
		c.security.logins = append(c.security.logins, l)
	}
}

func (c *converter) addUser(l login) {
	subject := fmt.Sprintf("%s %q", cmp.Or(l.element, "user"), l.name)
	if err := config.CheckUserName(l.name); err != nil {
		c.Report.Add(l.Place, migrate.NotCarried, subject, err.Error()+". This user cannot log in")
		return
	} else if _, taken := c.Config.Users[l.name]; taken {
		c.Report.Add(l.Place, migrate.NotCarried, subject, "an earlier login has this name, and only that one is let in")
		return
	}
	user := config.User{Roles: c.rolesOf(l)}
	if err := password.Check(l.password); err != nil && l.subject == "" && l.barred == "" {
		l.barred = err.Error()
	}
	switch {
	case l.barred != "":
		user.Suspended = true
		c.Report.Add(l.Place, migrate.NotCarried, subject, l.barred+". Until it has a password_hash from broker user hash, the user is suspended")
	case l.subject != "":
		user.Certificate = config.Subject(l.subject)
		c.Report.Add(l.Place, migrate.Carried, subject, "as a user that is named after its certificate, and logs in with that and no password")
	default:
		user.Hash = password.New(l.password)
		if slices.ContainsFunc(c.Config.Listeners, func(l config.Listener) bool { return l.TLS != nil && l.TLS.ClientCA != "" }) {
			user.Certificate = config.NoCertificate // or a certificate with its name would do in place of the password
		}
		c.Report.Add(l.Place, migrate.Carried, subject, "as users, with its password hashed")
	}
	if c.Config.Users == nil {
		c.Config.Users = map[string]config.User{}
	}
	c.Config.Users[l.name] = user
}
