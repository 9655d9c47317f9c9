package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// domain is a stack of login modules, with their files read.
type domain []module

type module struct {
	loginModule
	// logins are those that it accepts, by name. A module that is not understood has none, and so refuses everyone.
	logins map[string]login
	// guest is set for the module that accepts everyone.
	guest []string
}

func (c *converter) convertJAAS(plugin *element) {
	plugin.carried("as users")
	convert := func(a *attribute, usual string, byCertificate bool) {
		name, known := a.text(usual)
		logins, anonymous, err := []login(nil), (*login)(nil), errors.New("its domain is not known")
		if known {
			logins, anonymous, err = c.readLogins(name, byCertificate)
		}
		if err != nil {
			plugin.notCarried("%v. Its users cannot log in", err)
		}
		c.security.logins = append(c.security.logins, logins...)
		if !byCertificate {
			c.security.anonymous = anonymous
		}
	}
	convert(plugin.attr("configuration"), "activemq-domain", plugin.name == "jaasCertificateAuthenticationPlugin")
	if plugin.name == "jaasDualAuthenticationPlugin" {
		convert(plugin.attr("sslConfiguration"), "activemq-ssl-domain", true)
	}
}

// readLogins returns whom a domain lets in, by password or by certificate, and what a client without a login is to it.
func (c *converter) readLogins(name string, byCertificate bool) (logins []login, anonymous *login, err error) {
	modules, err := c.readDomain(name)
	if err != nil {
		return nil, nil, err
	}
	var stack domain
	var listed []login
	for _, m := range modules {
		read, its := c.readModule(m, byCertificate)
		stack, listed = append(stack, read), append(listed, its...)
	}
	for _, l := range listed {
		var admitted bool
		if l.principals, admitted = stack.admit(l); admitted {
			logins = append(logins, l)
		} else {
			c.Report.Add(l.Place, migrate.NotCarried, fmt.Sprintf("user %q", l.name), "another login module is required too, so this user cannot log in")
		}
	}
	if principals, admitted := stack.admit(login{}); admitted {
		anonymous = &login{principals: principals}
	}
	return logins, anonymous, nil
}

// admit runs the stack as JAAS does.
func (d domain) admit(l login) (principals []string, admitted bool) {
	for _, m := range d {
		listed, ok := m.logins[l.name]
		switch {
		case m.guest != nil && l.password != "" && strings.EqualFold(m.options["credentialsInvalidate"], "true"):
			continue
		case m.guest != nil:
			principals = append(principals, m.guest...)
		case ok && l.name != "" && listed.password == l.password && listed.subject == l.subject:
			principals = append(principals, listed.principals...)
		case m.control == "required" || m.control == "requisite":
			return nil, false
		default:
			continue
		}
		if admitted = true; m.control == "sufficient" {
			break
		}
	}
	return principals, admitted
}

func (c *converter) readModule(m loginModule, byCertificate bool) (read module, logins []login) {
	const jaas = "org.apache.activemq.jaas."
	read = module{loginModule: m, logins: map[string]login{}}
	var err error
	switch {
	case m.class == jaas+"GuestLoginModule" && !byCertificate:
		read.guest = []string{cmp.Or(m.options[jaas+"guest.group"], "guests"), userPrincipal(cmp.Or(m.options[jaas+"guest.user"], "guest"))}
		c.Report.Add(m.Place, migrate.Carried, m.class, "as allow_anonymous, if the other modules permit that. A wrong name or password is refused, and does not make a guest")
		return read, nil
	case m.class == jaas+"PropertiesLoginModule" && !byCertificate:
		logins, err = c.readUsers(m, jaas+"properties.")
	case m.class == jaas+"TextFileCertificateLoginModule" && byCertificate:
		logins, err = c.readUsers(m, jaas+"textfiledn.")
		logins = c.byCommonName(logins)
	case m.class == jaas+"LDAPLoginModule":
		c.Report.Add(m.Place, migrate.NotCarried, m.class, "Its users cannot log in until you write the key ldap: connectionURL is its url, userBase its user_base, "+
			"userSearchMatching its user_filter, roleBase its group_base and roleSearchMatching its group_filter")
		return read, nil
	default:
		err = errors.New("ActorMQ runs no Java, and cannot ask this module")
	}
	if err != nil {
		c.Report.Add(m.Place, migrate.NotCarried, m.class, err.Error()+". Its users cannot log in until you add them under users")
		return read, nil
	}
	c.Report.Add(m.Place, migrate.Carried, m.class, "as users")
	for _, l := range logins {
		read.logins[l.name] = l
	}
	return read, logins
}

// readUsers reads a module's two files: NAME=SECRET, and GROUP=NAME,NAME.
func (c *converter) readUsers(m loginModule, optionPrefix string) (logins []login, err error) {
	users, err := c.readModuleFile(m, optionPrefix+"user", "user")
	if err != nil {
		return nil, err
	}
	groups, err := c.readModuleFile(m, optionPrefix+"group", "group")
	if err != nil {
		return nil, err
	}
	memberOf, listed := map[string][]string{}, map[string]bool{}
	for _, user := range users {
		listed[user.key] = true
	}
	for _, group := range groups {
		c.Report.Add(group.Place, migrate.Carried, fmt.Sprintf("group %q", group.key), "as its users' role, if it has any rights")
		for member := range strings.SplitSeq(group.value, ",") {
			memberOf[member] = append(memberOf[member], group.key)
			switch trimmed := strings.TrimSpace(member); {
			case trimmed == "" || listed[member]:
			case !listed[trimmed]:
				c.Report.Add(group.Place, migrate.NotNeeded, fmt.Sprintf("member %q", member), "no user has this name")
			default:
				c.Report.Add(group.Place, migrate.NotNeeded, fmt.Sprintf("member %q", member), "ActiveMQ keeps the space in this name, so "+trimmed+" is not in the group there either")
			}
		}
	}
	for _, user := range users {
		l := login{Place: user.Place, name: user.key, password: user.value, principals: append(slices.Clip(memberOf[user.key]), userPrincipal(user.key))}
		if isEncrypted(l.password) {
			l.barred = "its password is encrypted with ENC(), which is not decrypted"
		}
		logins = append(logins, l)
	}
	return logins, nil
}

// byCommonName takes logins whose secret is a certificate's subject, and names them as ActorMQ does.
func (c *converter) byCommonName(listed []login) (logins []login) {
	for _, l := range listed {
		var subject config.Subject
		if err := subject.UnmarshalText([]byte(l.password)); err != nil || subject.CommonName() == "" || strings.HasPrefix(l.password, "/") {
			c.Report.Add(l.Place, migrate.NotCarried, fmt.Sprintf("user %q", l.name), "it needs one subject with a CN, and no regular expression, so this user cannot log in")
			continue
		}
		l.name, l.subject, l.password = subject.CommonName(), string(subject), ""
		logins = append(logins, l)
	}
	return logins
}
