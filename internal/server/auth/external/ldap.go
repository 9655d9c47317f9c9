package external

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"

	"actormq/internal/server/config"
)

const (
	maxLDAPGroups = 1024
	// maxLDAPBytes is what a server may send for one login.
	maxLDAPBytes = 1 << 20
	maxLDAPDepth = 16
)

// The decoder allocates what a reply announces, and copies it at each level. Its limits are global.
var limitDecoder = sync.OnceFunc(func() { ber.MaxPacketLengthBytes, ber.MaxNestingDepth = maxLDAPBytes, maxLDAPDepth })

// limitedConn ends after maxLDAPBytes.
type limitedConn struct {
	net.Conn
	rest io.Reader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.rest.Read(p) }

// ldapServer is the backend of ldap. Each login has a connection of its own, since a bind changes whose that is.
type ldapServer struct {
	config.LDAP
	nameAttribute string // the first that user_filter compares with the name
}

var comparedWithName = regexp.MustCompile(`\(([\w.;-]+)[^()=]*=%u\)`)

func newLDAP(settings config.LDAP, env Environment) *service {
	if settings.URL == "" {
		return nil
	}
	limitDecoder()
	l := &ldapServer{LDAP: settings}
	l.UserFilter, l.GroupFilter, l.GroupAttribute = cmp.Or(l.UserFilter, "(uid=%u)"), cmp.Or(l.GroupFilter, "(member=%d)"), cmp.Or(l.GroupAttribute, "cn")
	if match := comparedWithName.FindStringSubmatch(l.UserFilter); match != nil {
		l.nameAttribute = match[1]
	}
	return newService(l, settings.Calls, newMonitor(env, "ldap", "the LDAP server"))
}

func (*ldapServer) narrow(q Question) Question { return Question{User: q.User, Password: q.Password} }

// errLDAPRefused does not say whether the user exists.
var errLDAPRefused = badLogin("the LDAP server refused it")

func (l *ldapServer) call(ctx context.Context, q Question) (*Grant, error) {
	if q.User == "" || q.Password == "" { // a bind without a password succeeds, as an anonymous one
		return nil, errLDAPRefused
	}
	c, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if l.BindDN != "" {
		if err := c.Bind(l.BindDN, string(l.BindPassword)); err != nil {
			return nil, fmt.Errorf("cannot bind as bind_dn: %w", err)
		}
	}
	user, err := l.findUser(c, q.User)
	if err != nil {
		return nil, err
	}
	grant := &Grant{User: l.nameOf(user, q.User), Limited: l.GroupBase != "" || l.MemberOf != "", trusted: hasLDAP}
	if !config.IsPrintableName(grant.User) {
		return nil, fmt.Errorf("cannot read a user name from the attribute %q of %.200q", l.nameAttribute, user.DN)
	}
	if grant.Roles, err = l.rolesOf(c, user, grant.User); err != nil { // while the connection is still bind_dn's
		return nil, err
	}
	switch err := c.Bind(user.DN, q.Password); {
	case err == nil:
		return grant, nil
	case ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInappropriateAuthentication,
		ldap.LDAPResultUnwillingToPerform, ldap.LDAPResultConstraintViolation, ldap.LDAPResultInsufficientAccessRights): // or it is locked
		return nil, errLDAPRefused
	default:
		return nil, fmt.Errorf("cannot bind as the user: %w", err)
	}
}

func hasLDAP(now *config.Logins) bool { return now.LDAP.URL != "" }

// connect returns a connection on which everything fails once ctx has ended.
func (l *ldapServer) connect(ctx context.Context) (*ldap.Conn, error) {
	u := l.URL.Parsed()
	secure, usualPort := u.Scheme == "ldaps", ldap.DefaultLdapPort
	if secure {
		usualPort = ldap.DefaultLdapsPort
	}
	settings, err := l.TLS.Load()
	if err != nil {
		return nil, err
	}
	settings.ServerName = cmp.Or(settings.ServerName, u.Hostname())
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usualPort)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = tcp.Close() })
	var socket net.Conn = limitedConn{tcp, io.LimitReader(tcp, maxLDAPBytes)}
	if secure {
		client := tls.Client(socket, settings)
		if socket, err = client, client.HandshakeContext(ctx); err != nil {
			return nil, err
		}
	}
	c := ldap.NewConn(socket, secure)
	c.SetTimeout(maxWait)
	if c.Start(); l.StartTLS {
		if err := c.StartTLS(settings); err != nil {
			_ = c.Close()
			return nil, fmt.Errorf("cannot start TLS: %w", err)
		}
	}
	return c, nil
}

func search(c *ldap.Conn, base, filter, name, dn string, most int, attributes ...string) (*ldap.SearchResult, error) {
	filter = strings.NewReplacer("%u", ldap.EscapeFilter(name), "%d", ldap.EscapeFilter(dn)).Replace(filter)
	return c.Search(&ldap.SearchRequest{
		BaseDN: base, Scope: ldap.ScopeWholeSubtree, Filter: filter, Attributes: attributes, SizeLimit: most, EnforceSizeLimit: true,
	})
}

func (l *ldapServer) findUser(c *ldap.Conn, name string) (*ldap.Entry, error) {
	switch found, err := search(c, l.UserBase, l.UserFilter, name, "", 2, l.nameAttribute, cmp.Or(l.MemberOf, l.nameAttribute)); {
	case found != nil && len(found.Entries) > 1:
		return nil, badLogin("more than one LDAP entry has this name")
	case err != nil:
		return nil, fmt.Errorf("cannot search user_base: %w", err)
	case len(found.Entries) == 0:
		return nil, errLDAPRefused
	default:
		return found.Entries[0], nil
	}
}

// nameOf gives a user the directory's spelling. LDAP ignores case and some spaces, and rules and sessions do not.
func (l *ldapServer) nameOf(user *ldap.Entry, given string) string {
	names := user.GetEqualFoldAttributeValues(l.nameAttribute)
	if len(names) == 0 {
		return ""
	}
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, given) }))]
}

func (l *ldapServer) rolesOf(c *ldap.Conn, user *ldap.Entry, name string) (roles []config.RoleName, _ error) {
	for _, group := range user.GetEqualFoldAttributeValues(l.MemberOf) {
		if dn, err := ldap.ParseDN(group); err == nil && len(dn.RDNs) > 0 {
			group = dn.RDNs[0].Attributes[0].Value
		}
		roles = append(roles, config.RoleName(group))
	}
	if l.GroupBase == "" {
		return roles, nil
	}
	found, err := search(c, l.GroupBase, l.GroupFilter, name, user.DN, maxLDAPGroups, l.GroupAttribute)
	if err != nil { // some of the groups will not do: a missing one may have a rule that denies
		return nil, fmt.Errorf("cannot search group_base: %w", err)
	}
	for _, group := range found.Entries {
		for _, role := range group.GetEqualFoldAttributeValues(l.GroupAttribute) {
			roles = append(roles, config.RoleName(role))
		}
	}
	return roles, nil
}
