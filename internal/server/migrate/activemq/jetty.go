package activemq

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"actormq/internal/server/migrate"
)

func isJetty(e *element) bool {
	return strings.Contains(e.class, ".jetty.") || strings.HasSuffix(e.class, ".WebConsolePort")
}

func (c *converter) refersToJetty(e *element) bool {
	return isJetty(e) || isJetty(cmp.Or(c.referent(e), e))
}

// defineConsolePort sets the two properties that the stock jetty.xml passes from one bean to another.
func (c *converter) defineConsolePort() {
	for _, e := range c.defined {
		if simpleName(e.class) == "WebConsolePort" {
			c.placeholders.assumed["jetty.host"] = cmp.Or(e.peek("host").value, "0.0.0.0")
			c.placeholders.assumed["jetty.port"] = cmp.Or(e.peek("port").value, "8161")
		}
	}
}

// readJetty reads the beans that set up the web server.
func (c *converter) readJetty() (web console, found bool) {
	web.roles = map[string][]string{}
	beans := slices.DeleteFunc(slices.Clone(c.defined), func(e *element) bool {
		return e.name == "broker" || !slices.ContainsFunc(c.reachable(e), c.refersToJetty)
	})
	for _, top := range beans {
		for e := range top.all() {
			c.readJettyBean(e, &web)
		}
	}
	for _, top := range beans {
		for e := range top.all() {
			e.opened, e.finding = false, finding{}
		}
		top.notNeeded("it is part of the web server. What matters of that is listed as the web console and its users")
	}
	return web, len(beans) > 0
}

// reachable returns the elements inside a bean, and inside those that they refer to.
func (c *converter) reachable(bean *element) (found []*element) {
	seen := map[*element]bool{}
	for queue := []*element{bean}; len(queue) > 0; queue = queue[1:] {
		for e := range queue[0].all() {
			found = append(found, e)
			if target := c.referent(e); target != nil && !seen[target] && simpleName(target.class) != "Server" {
				seen[target], queue = true, append(queue, target)
			}
		}
	}
	return found
}

func (c *converter) readJettyBean(e *element, web *console) {
	switch class := simpleName(e.class); {
	case !isJetty(e):
	case class == "JettyServerBean":
		c.readJettyFolder(e, web)
	case strings.HasSuffix(class, "Connector"):
		web.ports = append(web.ports, consolePort{e.Place, e.peek("host"), e.peek("port"), c.jettyKeystore(e)})
	case class == "ConstraintMapping":
		for _, constraint := range c.beans(e, "constraint") {
			if constraint.name != "ref" && !constraint.peek("authenticate").flag(constraint.peek("authenticate").given()) {
				continue
			}
			var roles []string
			for _, a := range c.texts(constraint, "roles") {
				roles = append(roles, list(a.value)...)
			}
			for _, path := range list(e.peek("pathSpec").value) {
				web.roles[path] = roles
			}
		}
	case strings.HasSuffix(class, "SecurityHandler"):
		for _, service := range c.beans(e, "loginService") {
			c.readLoginService(web, service.Place, simpleName(service.class), service.peek("config", "loginModuleName"))
		}
	case class == "InetAccessHandler" || class == "IPAccessHandler":
		c.filterConsole(web, e.Place)
	}
}

func (c *converter) filterConsole(web *console, at migrate.Place) {
	web.filtered = true
	c.Report.Add(at, migrate.NotCarried, "the console's list of addresses", "the HTTP port has none, so it listens on loopback alone")
}

// jettyKeystore returns nil for a plain connector.
func (c *converter) jettyKeystore(connector *element) (keystore *attribute) {
	for _, e := range c.reachable(connector) {
		if a := e.peek("keyStorePath", "keystore", "keyStore"); a.given() && (keystore == nil || keystore.value == "") {
			keystore = a
		} else if keystore == nil && strings.Contains(e.class, "Ssl") {
			keystore = &attribute{name: "keystore", unknown: "no keyStorePath is given"}
		}
		if e.peek("needClientAuth").flag(e.peek("needClientAuth").given()) {
			return &attribute{name: "demand for client certificates", unknown: "write this listener by hand"}
		}
	}
	return keystore
}

// readLoginService takes the attribute that names a realm's file or a JAAS domain.
func (c *converter) readLoginService(web *console, at migrate.Place, class string, source *attribute) {
	var err error
	switch class {
	case "HashLoginService":
		web.logins, err = c.readRealm(source)
	case "JAASLoginService":
		web.logins, _, err = c.readLogins(source.value, false)
	default:
		err = errors.New("ActorMQ runs no Java, and cannot ask this service")
	}
	if err != nil {
		c.Report.Add(at, migrate.NotCarried, "the console's logins", err.Error()+". Its users cannot log in until you add them under admins")
	}
}

// readJettyFolder reads the layout of ActiveMQ 6.3: a properties file, and a folder of files in Jetty's own XML.
func (c *converter) readJettyFolder(server *element, web *console) {
	entries, err := c.readProperties("jetty-spring.properties", cmp.Or(server.peek("jettyConfDirectory").value, c.folder), javaEncoding)
	var security *element
	if err == nil {
		var file string
		if file, err = c.locate(filepath.Join(server.peek("jettyXmlDirectory").value, "jetty-security.xml"), c.folder); err == nil {
			security, err = readXML(file)
		}
	}
	if err != nil {
		c.Report.Add(server.Place, migrate.NotCarried, "web console", "its port stays closed: "+err.Error())
		return
	}
	setting := func(key, usual string) *attribute {
		a := &attribute{Place: server.Place, name: key, value: usual}
		if i := slices.IndexFunc(entries, func(p property) bool { return p.key == key }); i >= 0 {
			a.Place, a.value = entries[i].Place, entries[i].value
		}
		c.placeholders.expand(a)
		return a
	}
	if port := setting("jetty.http.port", "8161"); setting("httpEnabled", "true").flag(false) {
		web.ports = append(web.ports, consolePort{port.Place, setting("jetty.http.host", ""), port, nil})
	}
	if port := setting("jetty.ssl.port", "8443"); setting("httpsEnabled", "false").flag(false) {
		web.ports = append(web.ports, consolePort{port.Place, setting("jetty.ssl.host", ""), port, setting("jetty.sslContext.keyStorePath", "")})
	}
	c.readJettySecurity(security, web)
}

func (c *converter) readJettySecurity(root *element, web *console) {
	for e := range root.all() {
		switch class := simpleName(e.peek("class").value); {
		case class == "InetAccessHandler":
			c.filterConsole(web, e.Place)
		case strings.HasSuffix(class, "LoginService"):
			source := &attribute{}
			for _, set := range e.children {
				if name := set.peek("name").value; name == "loginModuleName" || name == "config" {
					source.value = string(set.text)
				}
			}
			c.readLoginService(web, e.Place, class, source)
		case e.name == "Call" && e.peek("name").value == "put" && len(e.children) == 2:
			path := string(e.children[0].text)
			web.roles[path] = nil
			for item := range e.children[1].all() {
				if item.name == "Item" {
					web.roles[path] = append(web.roles[path], string(item.text))
				}
			}
		}
	}
}
