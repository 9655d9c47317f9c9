package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
	"actormq/internal/server/password"
)

// console is what Jetty's files say of ActiveMQ's web console.
type console struct {
	ports []consolePort
	// roles lists those that may open each path. It is empty if no login is asked for.
	roles  map[string][]string
	logins []login
	// filtered says that only some addresses may connect.
	filtered bool
}

type consolePort struct {
	migrate.Place
	host, port *attribute
	keystore   *attribute // nil without TLS
}

// convertConsole opens the HTTP port only if ActiveMQ has one, and one that asks for logins only if some are carried.
func (c *converter) convertConsole() {
	web, found := c.readJetty()
	if !found {
		c.Comments["http"] = "No web console was carried. The commands and monitoring need this port: give --http 127.0.0.1:8161, and add admins."
		return
	}
	c.addAdmins(web)
	for _, port := range web.ports {
		listener, err := c.consoleListener(web, port)
		switch {
		case err != nil:
			c.Report.Add(port.Place, migrate.NotCarried, "web console", "this port stays closed: "+err.Error())
		case len(web.roles) == 0 && !strings.HasPrefix(string(listener.Address), "127."):
			c.Report.Add(port.Place, migrate.NotCarried, "web console", "it asks for no login, so "+c.listen(listener)+" answers only to this machine until you add admins")
		default:
			c.Report.Add(port.Place, migrate.Carried, "web console", "as "+c.listen(listener))
		}
	}
}

func (c *converter) consoleListener(web console, port consolePort) (config.Listener, error) {
	listener := config.Listener{Protocol: config.HTTP}
	host := cmp.Or(strings.TrimSpace(port.host.value), "0.0.0.0")
	if web.filtered {
		host = "127.0.0.1"
	}
	if unknown := cmp.Or(port.host.unknown, port.port.unknown); unknown != "" {
		return listener, errors.New(unknown)
	} else if err := listener.Address.UnmarshalText([]byte(hostAndPort(host, strings.TrimSpace(port.port.value)))); err != nil {
		return listener, err
	} else if len(web.roles) > 0 && len(c.Config.Admins) == 0 {
		return listener, errors.New("it asks for a login, and none could be carried. Add admins, and give --http")
	}
	if port.keystore == nil {
		return listener, nil
	}
	files, err := c.convertKeystore(port.keystore)
	listener.TLS = &files
	return listener, err
}

// addAdmins makes an admin of each login that may use the console's actions, and a read-only one of each that may see its pages.
func (c *converter) addAdmins(web console) {
	rolesAt := func(paths ...string) []string {
		for _, path := range paths {
			if roles, ok := web.roles[path]; ok {
				return roles
			}
		}
		return nil
	}
	pages := []string{"/admin/*", "*.jsp", "/*", "/"}
	viewers, operators := rolesAt(pages...), rolesAt(append([]string{"*.action"}, pages...)...)
	for _, l := range web.logins {
		holds := func(role string) bool { return role == "**" || slices.Contains(l.principals, role) }
		admin, subject := config.Admin{Role: config.RoleAdmin}, fmt.Sprintf("console user %q", l.name)
		if !slices.ContainsFunc(operators, holds) {
			admin.Role = config.RoleReadOnly
		}
		switch err := cmp.Or(config.CheckUserName(l.name), password.Check(l.password)); {
		case len(web.roles) == 0:
			c.Report.Add(l.Place, migrate.NotNeeded, subject, "the console asks for no login")
		case admin.Role == config.RoleReadOnly && !slices.ContainsFunc(viewers, holds):
			c.Report.Add(l.Place, migrate.NotCarried, subject, "none of its roles opens the console's pages, so it is no admin")
		case err != nil || l.barred != "":
			c.Report.Add(l.Place, migrate.NotCarried, subject, cmp.Or(l.barred, fmt.Sprint(err))+". It cannot log in until you add it under admins")
		default:
			admin.Hash = password.New(l.password)
			if c.Config.Admins == nil {
				c.Config.Admins = map[string]config.Admin{}
			}
			c.Config.Admins[l.name] = admin
			c.Report.Add(l.Place, migrate.Carried, subject, "as admins, with the role "+string(admin.Role))
		}
	}
}

// readRealm reads a file of NAME: PASSWORD, ROLE, ROLE.
func (c *converter) readRealm(file *attribute) (logins []login, err error) {
	if file.unknown != "" {
		return nil, errors.New(file.unknown)
	}
	entries, err := c.readProperties(file.value, c.folder, javaEncoding)
	for _, entry := range entries {
		secret, roles, _ := strings.Cut(entry.value, ",")
		l := login{Place: entry.Place, name: entry.key, password: strings.TrimSpace(secret), principals: list(roles)}
		if form, _, _ := strings.Cut(l.password, ":"); form != l.password && slices.Contains([]string{"OBF", "MD5", "CRYPT", "MD", "PBKDF2"}, form) {
			l.barred = "its password is in Jetty's form " + form + ", which is not read"
		}
		logins = append(logins, l)
	}
	return logins, err
}
