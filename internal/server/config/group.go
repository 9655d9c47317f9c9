package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DefaultGroup is the group that always exists.
const DefaultGroup = "default"

// Group is what can be chosen for a group, in the file or through the API. It is stored as JSON.
type Group struct {
	Suspended      bool `json:"suspended"`
	AllowAnonymous bool `json:"allow_anonymous"`
	// AllowUnlistedCertificates lets a client certificate log in although no user has its name.
	AllowUnlistedCertificates bool `json:"allow_unlisted_certificates"`
	Logins

	Quota                Quota    `json:"quota"`
	Limits               Limits   `json:"limits,omitzero"`
	WhenFull             Outcome  `json:"when_full,omitempty"`
	DuplicateWindow      int      `json:"duplicate_window,omitempty"`
	SlowSubscriberBuffer Size     `json:"slow_subscriber_buffer,omitempty"`
	Policies             []Policy `json:"policies,omitempty"`
	HoldTimeout          Duration `json:"hold_timeout,omitempty"`
	DefaultTTL           Duration `json:"default_ttl,omitempty"`
	MaxTTL               Duration `json:"max_ttl,omitempty"`

	// Destinations and Subscribers exist before any client asks for them.
	Destinations []Target     `json:"destinations,omitempty"`
	Subscribers  []Subscriber `json:"subscribers,omitempty"`
	Routes       []Route      `json:"routes,omitempty"`
	Bridges      []Bridge     `json:"bridges,omitempty"`
	// VirtualTopics replace the usual one, and with UseVirtualTopics false there are none.
	VirtualTopics    []VirtualTopic `json:"virtual_topics,omitempty"`
	UseVirtualTopics *bool          `json:"use_virtual_topics,omitempty"`
	// Statistics answers the requests that clients make of ActiveMQ's statistics plugin.
	Statistics bool `json:"statistics,omitempty"`

	// Rules apply to every client of the group, AnonymousRules to those without a login.
	Rules          []Rule `json:"rules,omitempty"`
	AnonymousRules []Rule `json:"anonymous_rules,omitempty"`
	OnDenied       Denial `json:"on_denied,omitempty"`
	// Roles are sets of rules that users hold by name. Clients without a login hold AnonymousRoles.
	Roles          Roles      `json:"roles,omitempty"`
	AnonymousRoles []RoleName `json:"anonymous_roles,omitempty"`
	// DenyByDefault refuses what no rule allows, even to a client that has no rules.
	DenyByDefault bool `json:"deny_by_default,omitempty"`
	// SetUserID has the broker name the sender's login in each message.
	SetUserID bool `json:"set_user_id"`
}

// Denial is what follows when the rules deny a send that its protocol cannot refuse.
// Empty means Drop in a group with an ACL file, and Disconnect in any other.
type Denial string

// The denials.
const (
	Drop       Denial = "drop"
	Disconnect Denial = "disconnect"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Denial) UnmarshalText(text []byte) error { return OneOf(d, text, Drop, Disconnect) }

// Declared is a group as the file declares it.
type Declared struct {
	Group
	// Users includes those of PasswordFile.
	Users        map[string]User `json:"users"`
	PasswordFile string          `json:"password_file"`
	ACLFile      string          `json:"acl_file"`
	// ACL is what ACLFile holds; nil if there is none.
	ACL *ACL `json:"-"`
}

// Quota bounds a group. Zero means no bound, or for memory the usual one.
type Quota struct {
	Connections   int  `json:"max_connections"`
	Destinations  int  `json:"max_destinations"`
	Subscriptions int  `json:"max_subscriptions"`
	Disk          Size `json:"max_disk"`
	Memory        Size `json:"max_memory"`
	MessageRate   int  `json:"max_message_rate"` // a second
	ByteRate      Size `json:"max_byte_rate"`    // a second
}

// Outcome is what happens at a limit. Empty means Hold.
type Outcome string

// The outcomes.
const (
	Hold       Outcome = "hold"
	Refuse     Outcome = "refuse"
	DropOldest Outcome = "drop-oldest"
	DeadLetter Outcome = "dead-letter"
	DropNewest Outcome = "drop-newest"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Outcome) UnmarshalText(text []byte) error {
	return OneOf(o, text, Hold, Refuse, DropOldest, DeadLetter, DropNewest)
}

func (g *Group) check() error {
	if g.WhenFull == DropOldest || g.WhenFull == DeadLetter || g.WhenFull == DropNewest {
		return at("when_full", errors.New("a group can hold or refuse; only a policy removes messages"))
	}
	if g.MaxTTL != 0 && g.DefaultTTL > g.MaxTTL {
		return at("default_ttl", errors.New("it is longer than max_ttl"))
	}
	return cmp.Or(g.checkDeclared(), g.checkVirtualTopics(), at("routes", checkLoops(g.Routes)), at("bridges", g.checkBridges()))
}

func (d *Declared) check() error {
	for _, name := range slices.Sorted(maps.Keys(d.Users)) {
		if err := CheckUserName(name); err != nil {
			return at("users", at(name, err))
		}
	}
	return d.Group.check()
}

var groupName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

func isGroupName(name string) bool {
	return groupName.MatchString(name) && utf8.RuneCountInString(name) <= 64
}

// CheckGroupName says why a group cannot have this name.
func CheckGroupName(name string) error {
	if !isGroupName(name) {
		return fmt.Errorf(`%.80q cannot name a group: use 1 to 64 letters, digits, ".", "_" and "-", starting with a letter or digit`, name)
	}
	return nil
}

// CheckUserName says why a user or an admin cannot have this name.
func CheckUserName(name string) error {
	if !IsPrintableName(name) || strings.Contains(name, ":") && !macAddress.MatchString(name) && !uriStart.MatchString(name) {
		return fmt.Errorf(`%.80q cannot name a user: use 1 to 256 bytes of printable text without ":"`, name)
	}
	return nil
}

// Certificates bear these names, so they may have colons.
var (
	macAddress = regexp.MustCompile(`^[[:xdigit:]]{2}(:[[:xdigit:]]{2}){5}((:[[:xdigit:]]{2}){2})?$`)
	uriStart   = regexp.MustCompile(`^([a-z][a-z0-9+.-]*://|urn:[a-z0-9-]+:)`)
)

// IsPrintableName reports whether a user that another system names can have this name. It may have colons.
func IsPrintableName(name string) bool {
	unfit := func(r rune) bool { return !unicode.IsPrint(r) }
	return strings.Trim(name, ".") != "" && len(name) <= 256 && utf8.ValidString(name) && !strings.ContainsFunc(name, unfit) && name == strings.TrimSpace(name)
}

// SplitLogin reads GROUP:USER. A plain USER belongs to home, or to the default group if that is empty.
// A MAC address is a plain USER.
func SplitLogin(login, home string) (group, user string) {
	if group, user, ok := strings.Cut(login, ":"); ok && (len(group) != 2 || !macAddress.MatchString(login)) {
		return group, user
	}
	return cmp.Or(home, DefaultGroup), login
}
