package config

import (
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/base/crl"
	"actormq/internal/server/address"
	"actormq/internal/server/password"
)

// This file finds values that are valid, and most likely do not do what their author meant.
// They stay in force as written. No warning repeats a password.

// Warnings returns a line for each such value, with its place. stored reports whether the data
// folder has a group that the file does not declare; it is nil if the folder has not been read.
func (c *Config) Warnings(stored func(group string) bool) []string {
	lines := slices.Clone(c.warnings)
	for _, admin := range c.strayAdmins {
		if stored == nil {
			lines = append(lines, admin.warning+", unless a command has made that group")
		} else if !stored(admin.group) {
			lines = append(lines, admin.warning)
		}
	}
	return lines
}

// strayAdmin is an admin of a group that the file does not declare.
type strayAdmin struct{ group, warning string }

// review looks over a configuration that is complete, and the values that it was written with.
func (c *Config) review(written tree, where sources) {
	var found doubts
	found.inTree(written)
	found.inCluster(&c.Cluster)
	for _, l := range c.Listeners {
		if l.TLS != nil {
			found.inTLS(l.TLS)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		group, path := c.Groups[name], []string{"groups", name}
		if listed, _ := written["groups"].(tree); listed[name] == nil {
			path = nil // its keys stand at the top
		}
		found.inDeclared(&group, path...)
	}
	c.warnings = found.explain(where)
	for _, name := range slices.Sorted(maps.Keys(c.Admins)) {
		group := c.Admins[name].Group
		if _, declared := c.Groups[group]; group != "" && !declared {
			doubt := At(fmt.Errorf("there is no group %q, so this admin sees nothing", group), "admins", name, "group")
			c.strayAdmins = append(c.strayAdmins, strayAdmin{group, where.explain(doubt).Error()})
		}
	}
	for i, entry := range c.Console.OIDC.Operators {
		if _, declared := c.Groups[entry.Group]; entry.Group != "" && !declared {
			doubt := At(fmt.Errorf("there is no group %q, so this entry admits nobody", entry.Group), "console", "oidc", "operators", fmt.Sprint(i+1), "group")
			c.strayAdmins = append(c.strayAdmins, strayAdmin{entry.Group, where.explain(doubt).Error()})
		}
	}
}

// Warnings is Config.Warnings for settings that came through the API.
func (g *Group) Warnings() []string {
	var found doubts
	found.inGroup(g)
	return found.explain(nil)
}

// Warnings is Config.Warnings for a user that came through the API, in a group that has these roles.
func (u *User) Warnings(defined Roles) []string {
	var found doubts
	found.inUser(u, defined)
	return found.explain(nil)
}

type doubts []error

// add notes a doubt, if there is one.
func (d *doubts) add(doubt error, path ...string) {
	if doubt != nil {
		*d = append(*d, At(doubt, path...))
	}
}

func (d *doubts) explain(where sources) (lines []string) {
	for _, doubt := range *d {
		lines = append(lines, where.explain(doubt).Error())
	}
	return lines
}

var (
	variable = regexp.MustCompile(`\$\{[^}]+\}|^\$[A-Z][A-Z0-9_]*$|^%[A-Z][A-Z0-9_]*%$|\{\{.+\}\}`)
	// Topics and client ids may well begin with "$".
	namesOnTheWire = []string{"queue", "topic", "mqtt", "subscriber"}
)

// inTree looks at the values as they were written.
func (d *doubts) inTree(from any, path ...string) {
	switch from := from.(type) {
	case tree:
		for _, key := range slices.Sorted(maps.Keys(from)) {
			d.inTree(from[key], append(path, key)...)
		}
	case []any:
		for i, item := range from {
			d.inTree(item, append(path, strconv.Itoa(i+1))...)
		}
	case string:
		switch key := path[len(path)-1]; {
		case variable.MatchString(from) && (!slices.Contains(namesOnTheWire, key) || strings.Contains(from, "{")):
			d.add(errors.New("this looks like a variable, but none is filled in: the value is used as it stands"), path...)
		case strings.HasSuffix(key, "password") && (new(password.Hash).UnmarshalText([]byte(from)) == nil || strings.HasPrefix(from, "ENC(")):
			d.add(errors.New("this looks hashed or encrypted, but is taken as the password itself; a hash goes under password_hash"), path...)
		}
	}
}

func (d *doubts) inGroup(g *Group, path ...string) {
	for i, p := range g.Policies {
		path := append(path, "policies", strconv.Itoa(i+1))
		d.inPattern(p.Pattern, path...)
		d.add(doubtDeadLetterQueue(p.DeadLetterQueue), append(path, "dead_letter_queue")...)
	}
	for i, r := range g.Routes {
		d.inPattern(r.Pattern, append(path, "routes", strconv.Itoa(i+1))...)
	}
	for i, s := range g.Subscribers {
		d.inPattern(s.Pattern, append(path, "subscribers", strconv.Itoa(i+1))...)
	}
	d.inJWT(&g.JWT, append(path, "jwt")...)
	d.inRules(g.Rules, append(path, "rules")...)
	d.inRules(g.AnonymousRules, append(path, "anonymous_rules")...)
	for _, name := range slices.Sorted(maps.Keys(g.Roles)) {
		d.inRules(g.Roles[name], append(path, "roles", name)...)
	}
	d.inRoleNames(g.AnonymousRoles, g.Roles, append(path, "anonymous_roles")...)
}

// inTLS leaves a file that cannot be read to whoever loads it.
func (d *doubts) inTLS(t *TLS) {
	if t.CRL != t.ClientCA {
		d.add(doubtAuthorities(t.ClientCA), "listeners")
	}
	if lists, err := crl.Read(t.CRL, t.ClientCA, time.Now()); err == nil {
		for _, doubt := range lists.Doubts {
			d.add(doubt, "listeners")
		}
	}
}

func (d *doubts) inJWT(j *JWT, path ...string) {
	const leastSecretBytes = 32 // RFC 7518, 3.2
	if key, _ := j.SecretKey(); len(key) > 0 && len(key) < leastSecretBytes {
		d.add(fmt.Errorf("whoever holds one token can try guesses at a short secret; use %d random bytes or more", leastSecretBytes), append(path, "secret")...)
	}
}

func (d *doubts) inDeclared(declared *Declared, path ...string) {
	d.inGroup(&declared.Group, path...)
	for _, name := range slices.Sorted(maps.Keys(declared.Users)) {
		user := declared.Users[name]
		d.inUser(&user, declared.Roles, append(path, "users", name)...)
	}
}

func (d *doubts) inUser(u *User, defined Roles, path ...string) {
	d.inRules(u.Rules, append(path, "rules")...)
	d.inRoleNames(u.Roles, defined, append(path, "roles")...)
}

func (d *doubts) inRoleNames(held []RoleName, defined Roles, path ...string) {
	for _, name := range held {
		if _, ok := defined[string(name)]; !ok {
			d.add(fmt.Errorf("the group has no role %q, so it allows nothing", name), path...)
		}
	}
}

func (d *doubts) inRules(rules []Rule, path ...string) {
	for i, rule := range rules {
		d.inPattern(rule.Pattern, append(path, strconv.Itoa(i+1))...)
	}
}

func (d *doubts) inPattern(p Pattern, path ...string) {
	d.add(doubtName("queue://", p.Queue), append(path, "queue")...)
	d.add(doubtName("topic://", p.Topic), append(path, "topic")...)
	d.add(doubtName("mqtt://", p.MQTT), append(path, "mqtt")...)
}

// doubtName is for a key whose value is a bare name or pattern.
func doubtName(prefix, name string) error {
	switch a := address.Parse(prefix+name, ""); {
	case name == "" || a.Check() == nil:
		return nil
	case address.Parse(name, "").Kind != "":
		return fmt.Errorf("%q is taken as a name, prefix and all; leave the prefix out", name)
	default:
		return a.Check()
	}
}

func doubtDeadLetterQueue(name string) error {
	if _, err := parseSwitch(name); err == nil || slices.Contains([]string{"none", "null", "disabled", "discard", "drop"}, strings.ToLower(name)) {
		return fmt.Errorf("this is no switch: dead letters go to a queue named %q. To have none, set on_rejected and on_expired to drop", name)
	}
	return doubtName("queue://", name)
}

// doubtAuthorities leaves a file that cannot be read to whoever loads it.
func doubtAuthorities(file string) error {
	content, _ := os.ReadFile(file)
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "X509 CRL" {
			return fmt.Errorf("the client_ca %s holds a revocation list, which is not read there: the certificates on it can still log in. Name the file as crl too", file)
		}
	}
	return nil
}
