package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"actormq/internal/server/password"
)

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

// RoleName names a set of rules among a group's Roles.
type RoleName string

// UnmarshalText implements encoding.TextUnmarshaler. Colons and inner spaces are allowed, since other systems' roles have them.
func (n *RoleName) UnmarshalText(text []byte) error {
	name := string(text)
	unfit := func(r rune) bool { return r == ',' || !unicode.IsPrint(r) }
	if name == "" || len(name) > 256 || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) || name != strings.TrimSpace(name) {
		return fmt.Errorf(`%.80q cannot name a role: use 1 to 256 bytes of printable text without ","`, name)
	}
	*n = RoleName(name)
	return nil
}

// Roles holds the rules of each role, by its name.
type Roles map[string][]Rule

func (r *Roles) check() error {
	for _, name := range slices.Sorted(maps.Keys(*r)) {
		if err := new(RoleName).UnmarshalText([]byte(name)); err != nil {
			return at(name, err)
		}
	}
	return nil
}

// without returns a copy that lacks the roles which a patch sets to null, and takes those out of the patch.
func (r Roles) without(patch tree) Roles {
	kept := maps.Clone(r)
	for name, rules := range patch {
		if rules == nil {
			delete(kept, name)
			delete(patch, name)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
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
	Suspended   bool       `json:"suspended,omitempty"`
	Role        Role       `json:"role,omitempty"` // over the user's own group
	Rules       []Rule     `json:"rules,omitempty"`
	Roles       []RoleName `json:"roles,omitempty"` // among its group's
	Certificate Subject    `json:"certificate,omitempty"`
}

// Admin is a login of the HTTP port alone.
type Admin struct {
	Secret
	Role  Role   `json:"role"`  // empty for RoleAdmin
	Group string `json:"group"` // empty for the whole broker
}
