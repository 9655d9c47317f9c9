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

	"actormq/internal/base/message"
	"actormq/internal/server/password"
)

// DefaultGroup is the group that always exists.
const DefaultGroup = "default"

// Group is what can be chosen for a group, in the file or through the API. It is stored as JSON.
type Group struct {
	Suspended      bool `json:"suspended"`
	AllowAnonymous bool `json:"allow_anonymous"`
	// AllowUnlistedCertificates lets a client certificate log in although no user has its name.
	AllowUnlistedCertificates bool `json:"allow_unlisted_certificates"`

	Quota                Quota    `json:"quota"`
	WhenFull             Outcome  `json:"when_full,omitempty"`
	DuplicateWindow      int      `json:"duplicate_window,omitempty"`
	SlowSubscriberBuffer Size     `json:"slow_subscriber_buffer,omitempty"`
	Policies             []Policy `json:"policies,omitempty"`

	// Rules apply to every client of the group, AnonymousRules to those without a login.
	Rules          []Rule `json:"rules,omitempty"`
	AnonymousRules []Rule `json:"anonymous_rules,omitempty"`
	OnDenied       Denial `json:"on_denied,omitempty"`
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
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Outcome) UnmarshalText(text []byte) error {
	return OneOf(o, text, Hold, Refuse, DropOldest, DeadLetter)
}

// Pattern picks destinations. At most one field is set.
type Pattern struct {
	Queue string `json:"queue,omitempty"`
	Topic string `json:"topic,omitempty"`
	MQTT  string `json:"mqtt,omitempty"` // a topic, in MQTT's spelling
}

// Destination returns the pattern in the broker's own spelling, or the zero Destination.
func (p Pattern) Destination() message.Destination {
	switch {
	case p.Queue != "":
		return message.QueueNamed(p.Queue)
	case p.Topic != "":
		return message.TopicNamed(p.Topic)
	case p.MQTT != "":
		return message.TopicNamed(message.SwapMQTT(p.MQTT))
	}
	return message.Destination{}
}

// checkBeside checks a pattern that has one more alternative.
func (p Pattern) checkBeside(otherKey string, otherSet bool) error {
	set := slices.DeleteFunc([]bool{p.Queue != "", p.Topic != "", p.MQTT != "", otherSet}, func(set bool) bool { return !set })
	switch {
	case len(set) != 1:
		return fmt.Errorf(`it needs exactly one of queue, topic, mqtt and %s (in YAML, quote a pattern such as ">" or "#")`, otherKey)
	case otherSet:
		return nil
	case p.MQTT != "":
		return at("mqtt", checkFilter(p.MQTT))
	case p.Queue != "":
		return at("queue", p.Destination().Check())
	case strings.Contains(p.Topic, "/") || p.Topic == "#" || p.Topic == "+":
		// It would match nothing that its author meant, which in a deny rule is dangerous.
		return at("topic", fmt.Errorf(`%q is in MQTT's spelling; use the key "mqtt" in place of "topic"`, p.Topic))
	}
	return at("topic", p.Destination().Check())
}

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return fmt.Errorf(`%q is not an MQTT filter: "+" must be a whole level, and "#" the last one`, filter)
		}
	}
	return message.TopicNamed(message.SwapMQTT(filter)).Check()
}

// Policy sets the rules for some queues or durable subscribers; actors.Policy says what each field does.
type Policy struct {
	Pattern
	Subscriber string `json:"subscriber,omitempty"`

	Prioritize      bool     `json:"prioritize,omitempty"`
	DeadLetterQueue string   `json:"dead_letter_queue,omitempty"`
	MaxDeliveries   int      `json:"max_deliveries,omitempty"`
	RetryOnNack     bool     `json:"retry_on_nack,omitempty"`
	RetryDelay      Duration `json:"retry_delay,omitempty"`
	RetryMaxDelay   Duration `json:"retry_max_delay,omitempty"`

	MaxBytes     Size     `json:"max_bytes,omitempty"`
	MaxCount     int      `json:"max_count,omitempty"`
	MaxAge       Duration `json:"max_age,omitempty"`
	WhenFull     Outcome  `json:"when_full,omitempty"`
	AbandonAfter Duration `json:"abandon_after,omitempty"`
}

func (p *Policy) check() error {
	switch dead := message.QueueNamed(p.DeadLetterQueue); {
	case dead.Name != "" && (dead.Check() != nil || dead.IsPattern()):
		return at("dead_letter_queue", fmt.Errorf("%q cannot name a queue", dead.Name))
	case p.RetryMaxDelay != 0 && p.RetryMaxDelay < p.RetryDelay:
		return at("retry_max_delay", errors.New("it is shorter than retry_delay"))
	case p.AbandonAfter != 0 && p.Queue != "":
		return at("abandon_after", errors.New("it applies to durable subscribers, not to queues"))
	}
	return p.checkBeside("subscriber", p.Subscriber != "")
}

// Right is something that a rule allows or denies.
type Right string

// The rights. All stands for the other three.
const (
	Read   Right = "read"
	Write  Right = "write"
	Create Right = "create"
	All    Right = "all"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Right) UnmarshalText(text []byte) error { return OneOf(r, text, Read, Write, Create, All) }

// Rule allows or denies rights on a pattern, in which %u stands for the user and %c for the client id.
type Rule struct {
	Allow []Right `json:"allow,omitempty"`
	Deny  []Right `json:"deny,omitempty"`
	Pattern
	Temporary bool `json:"temporary,omitempty"` // in place of a pattern: every temporary destination
	// Literal leaves %u and %c as they are, as the "topic" lines of an ACL file do.
	Literal bool `json:"-"`
}

func (r *Rule) check() error {
	if (len(r.Allow) == 0) == (len(r.Deny) == 0) {
		return errors.New("a rule needs either allow or deny")
	}
	return r.checkBeside("temporary", r.Temporary)
}

// Role is what its holder may do on the HTTP port. Empty means nothing.
type Role string

// The roles.
const (
	RoleAdmin    Role = "admin"
	RoleReadOnly Role = "read-only"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Role) UnmarshalText(text []byte) error { return OneOf(r, text, RoleAdmin, RoleReadOnly) }

// Secret is a password, in at most one of two forms. Only the hash is ever stored.
type Secret struct {
	Password string        `json:"password,omitempty"`
	Hash     password.Hash `json:"password_hash,omitempty"`
}

func (s *Secret) check() error {
	switch {
	case s.Password == "":
		return nil
	case s.Hash != "":
		return errors.New("give a password or a password_hash, not both")
	}
	return at("password", password.Check(s.Password))
}

// User is a login of one group. Without a secret it needs a client certificate. It is stored as JSON.
type User struct {
	Secret
	Suspended bool   `json:"suspended,omitempty"`
	Role      Role   `json:"role,omitempty"` // over the user's own group
	Rules     []Rule `json:"rules,omitempty"`
}

// Admin is a login of the HTTP port alone.
type Admin struct {
	Secret
	Role  Role   `json:"role"`  // empty for RoleAdmin
	Group string `json:"group"` // empty for the whole broker
}

func (g *Group) check() error {
	if g.WhenFull == DropOldest || g.WhenFull == DeadLetter {
		return at("when_full", errors.New("a group can hold or refuse; only a policy removes messages"))
	}
	return nil
}

func (d *Declared) check() error {
	for _, name := range slices.Sorted(maps.Keys(d.Users)) {
		if err := CheckUserName(name); err != nil {
			return at("users", at(name, err))
		}
	}
	return d.Group.check()
}

var groupName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]{0,63}$`)

// CheckGroupName says why a group cannot have this name.
func CheckGroupName(name string) error {
	if !groupName.MatchString(name) {
		return fmt.Errorf(`%.80q cannot name a group: use 1 to 64 letters, digits, ".", "_" and "-", starting with a letter or digit`, name)
	}
	return nil
}

// CheckUserName says why a user or an admin cannot have this name.
func CheckUserName(name string) error {
	unfit := func(r rune) bool { return r == ':' || !unicode.IsPrint(r) }
	if strings.Trim(name, ".") == "" || len(name) > 256 || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) || name != strings.TrimSpace(name) {
		return fmt.Errorf(`%.80q cannot name a user: use 1 to 256 bytes of printable text without ":"`, name)
	}
	return nil
}

// SplitLogin reads GROUP:USER. A plain USER belongs to home, or to the default group if that is empty.
func SplitLogin(login, home string) (group, user string) {
	if group, user, ok := strings.Cut(login, ":"); ok {
		return group, user
	}
	return cmp.Or(home, DefaultGroup), login
}
