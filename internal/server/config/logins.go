package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"
	"golang.org/x/net/http/httpguts"
)

// Logins are the keys of a group that say how clients may come in, beside its listed users.
type Logins struct {
	JWT      JWT      `json:"jwt,omitzero"`
	HTTPAuth HTTPAuth `json:"http_auth,omitzero"`
	LDAP     LDAP     `json:"ldap,omitzero"`
	// PreferCertificates has a certificate that names a user log in as that one, whatever password comes with it.
	PreferCertificates bool `json:"prefer_certificates,omitempty"`
	// RequireTLS refuses clients whose connection is plain.
	RequireTLS bool `json:"require_tls,omitempty"`
	// RequireOwnListener refuses clients of any listener that does not have this group as its own.
	RequireOwnListener bool `json:"require_own_listener,omitempty"`
}

// External reports whether another system vouches for users that the group does not list.
func (l *Logins) External() bool { return l.JWT.On() || l.HTTPAuth.URL != "" || l.LDAP.URL != "" }

// Calls bounds what the broker asks of a login service. Zero leaves a figure as usual.
type Calls struct {
	Timeout  Duration  `json:"timeout,omitempty"`
	CacheFor *Duration `json:"cache_for,omitempty"`
	MaxCalls int       `json:"max_calls,omitempty"` // at once
}

// A call has to end within the time that a client has to log in.
const maxCallTime, maxCalls = 8 * time.Second, 1024

func (c Calls) checkBounds() error {
	switch {
	case time.Duration(c.Timeout) > maxCallTime:
		return at("timeout", fmt.Errorf("it may be up to %s, since a client has little longer to log in", maxCallTime))
	case c.MaxCalls > maxCalls:
		return at("max_calls", fmt.Errorf("it may be up to %d", maxCalls))
	}
	return nil
}

// HTTPAuth is an endpoint that answers for logins and their rights.
type HTTPAuth struct {
	URL     ServiceURL              `json:"url,omitempty"`
	Headers map[string]Confidential `json:"headers,omitempty"`
	TLS     ClientTLS               `json:"tls,omitzero"`
	Calls
}

func (h *HTTPAuth) check() error {
	maps.DeleteFunc(h.Headers, func(_ string, value Confidential) bool { return value == "" })
	switch {
	case reflect.ValueOf(*h).IsZero():
		return nil
	case !h.URL.is("http", "https"):
		return errors.New("it needs a url such as https://HOST/PATH")
	case h.TLS != ClientTLS{} && !h.URL.is("https"):
		return at("tls", errors.New("it is only for a url that starts with https://"))
	}
	return cmp.Or(checkHeaders(h.Headers), h.checkBounds())
}

func checkHeaders(headers map[string]Confidential) error {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(string(headers[name])) {
			return At(errors.New("HTTP cannot carry this header"), "headers", name)
		}
	}
	return nil
}

// LDAP is a directory that checks passwords, and whose groups are roles. In a filter, %u is the user's name and %d its DN.
type LDAP struct {
	URL      ServiceURL `json:"url,omitempty"`
	StartTLS bool       `json:"start_tls,omitempty"`
	TLS      ClientTLS  `json:"tls,omitzero"`
	// BindDN is the account that searches; empty to search anonymously.
	BindDN       string       `json:"bind_dn,omitempty"`
	BindPassword Confidential `json:"bind_password,omitempty"`

	UserBase       string `json:"user_base,omitempty"`
	UserFilter     string `json:"user_filter,omitempty"`
	GroupBase      string `json:"group_base,omitempty"`
	GroupFilter    string `json:"group_filter,omitempty"`
	GroupAttribute string `json:"group_attribute,omitempty"`
	// MemberOf is the attribute of a user that holds its groups' DNs.
	MemberOf string `json:"member_of,omitempty"`
	Calls
}

func (l *LDAP) check() error {
	switch {
	case reflect.ValueOf(*l).IsZero():
		return nil
	case !l.URL.is("ldap", "ldaps") || strings.Trim(l.URL.Parsed().Path, "/")+l.URL.Parsed().RawQuery != "":
		return errors.New("it needs a url such as ldaps://HOST:636 or ldap://HOST:389, with nothing after the port")
	case l.UserBase == "":
		return errors.New("it needs a user_base, such as ou=people,dc=example,dc=com")
	case l.StartTLS && l.URL.is("ldaps"):
		return at("start_tls", errors.New("ldaps:// has TLS already"))
	case l.TLS != ClientTLS{} && !l.StartTLS && !l.URL.is("ldaps"):
		return at("tls", errors.New("it needs start_tls, or a url that starts with ldaps://"))
	case (l.BindDN == "") != (l.BindPassword == ""):
		return errors.New("give both bind_dn and bind_password, or neither")
	case l.UserFilter != "" && !strings.Contains(l.UserFilter, "=%u)"):
		return at("user_filter", errors.New("it must compare an attribute with the user's name, as (uid=%u) does"))
	case l.GroupBase == "" && l.GroupFilter+l.GroupAttribute != "":
		return errors.New("group_filter and group_attribute need a group_base")
	case l.GroupFilter != "" && !strings.Contains(l.GroupFilter, "%u") && !strings.Contains(l.GroupFilter, "%d"):
		return at("group_filter", errors.New("it needs %d for the user's DN or %u for its name, as in (member=%d)"))
	}
	return cmp.Or(at("user_filter", checkLDAPFilter(l.UserFilter)), at("group_filter", checkLDAPFilter(l.GroupFilter)), l.checkBounds())
}

func checkLDAPFilter(filter string) error {
	if _, err := ldap.CompileFilter(filter); err != nil && filter != "" {
		return fmt.Errorf("%.200q is not an LDAP filter such as (&(objectClass=person)(uid=%%u))", filter)
	}
	return nil
}

// ServiceURL is where the broker asks about logins.
type ServiceURL string

// UnmarshalText implements encoding.TextUnmarshaler. Its errors leave out the text, which may hold a password.
func (s *ServiceURL) UnmarshalText(text []byte) error {
	if u, err := url.Parse(string(text)); err != nil || u.Hostname() == "" || u.User != nil || u.Fragment != "" {
		return errors.New("expected SCHEME://HOST:PORT/PATH, with no login in it")
	}
	*s = ServiceURL(text)
	return nil
}

// Parsed returns a copy of its parts.
func (s ServiceURL) Parsed() *url.URL { return BridgeURL(s).Parsed() }

func (s ServiceURL) is(schemes ...string) bool { return slices.Contains(schemes, s.Parsed().Scheme) }

func (edit secretEditor) ofURL(place string, u ServiceURL) ServiceURL {
	return ServiceURL(edit(place, string(u), BridgeURL(u).Redacted()))
}

func (l *Logins) editSecrets(edit secretEditor) {
	l.JWT.Secret, l.JWT.JWKSURL = edit.of("jwt.secret", l.JWT.Secret), edit.ofURL("jwt.jwks_url", l.JWT.JWKSURL)
	l.LDAP.BindPassword = edit.of("ldap.bind_password", l.LDAP.BindPassword)
	l.HTTPAuth.URL, l.HTTPAuth.Headers = edit.ofURL("http_auth.url", l.HTTPAuth.URL), maps.Clone(l.HTTPAuth.Headers)
	for name, value := range l.HTTPAuth.Headers {
		l.HTTPAuth.Headers[name] = edit.of("http_auth.headers."+name, value)
	}
}

// readLoginFiles makes the paths relative to the file that gives them, and reads or tries them.
func (l *Logins) readLoginFiles(where sources, path ...string) error {
	if l.JWT.namesFile() {
		where.resolve(&l.JWT.PublicKey, append(path, "jwt", "public_key")...)
	}
	tryTLS := func(key string, t *ClientTLS) error {
		return At(t.readFiles(where, append(path, key, "tls")...), key, "tls")
	}
	return cmp.Or(l.JWT.readKey(), tryTLS("jwt", &l.JWT.TLS), tryTLS("http_auth", &l.HTTPAuth.TLS), tryTLS("ldap", &l.LDAP.TLS))
}

// NameSource is the part of a client's certificate that names its user. Empty means the common name.
type NameSource string

// The sources.
const (
	CommonName NameSource = "cn"
	DNSName    NameSource = "san-dns"
	EmailName  NameSource = "san-email"
	URIName    NameSource = "san-uri"
	// NoName has a client show a certificate, and then log in as it would without one.
	NoName NameSource = "none"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *NameSource) UnmarshalText(text []byte) error {
	return OneOf(n, text, CommonName, DNSName, EmailName, URIName, NoName)
}
