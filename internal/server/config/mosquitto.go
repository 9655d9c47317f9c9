package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// ReadPasswordFile adds the users of a Mosquitto password file. One that
// stands in users without a secret keeps its rules and gets the file's hash.
func ReadPasswordFile(file string, users map[string]User) error {
	lines, err := ReadLines(file)
	return cmp.Or(err, addPasswords(file, lines, users))
}

// ParsePasswords returns the users in the text of a password file.
func ParsePasswords(text string) (map[string]User, error) {
	const file = "the password file"
	lines, err := splitLines(file, []byte(text))
	users := map[string]User{}
	return users, cmp.Or(err, addPasswords(file, lines, users))
}

func addPasswords(file string, lines []string, users map[string]User) error {
	return eachLine(file, lines, func(line string) error {
		name, hash, ok := strings.Cut(line, ":")
		if !ok {
			return errors.New("expected NAME:HASH")
		}
		name = strings.TrimSpace(name)
		if err := CheckUserName(name); err != nil {
			return err
		}
		user := users[name]
		if user.Secret != (Secret{}) {
			return fmt.Errorf("the user %q already has a password", name)
		}
		if err := user.Hash.UnmarshalText([]byte(strings.TrimSpace(hash))); err != nil {
			return err
		}
		users[name] = user
		return nil
	})
}

// ACL is a Mosquitto ACL file. While a group has one, what no rule allows is refused.
type ACL struct {
	Everyone []Rule
	// ByUser has the anonymous clients' rules under "".
	ByUser map[string][]Rule
}

// A Mosquitto reader may subscribe durably, which in the other protocols takes Create.
var aclAccess = map[string]Rule{
	"read":      {Allow: []Right{Read, Create}},
	"write":     {Allow: []Right{Write}},
	"readwrite": {Allow: []Right{All}},
	"deny":      {Deny: []Right{All}},
}

// Len counts its rules.
func (a *ACL) Len() int {
	count := len(a.Everyone)
	for _, rules := range a.ByUser {
		count += len(rules)
	}
	return count
}

// ReadACLFile reads one.
func ReadACLFile(file string) (*ACL, error) {
	lines, err := ReadLines(file)
	if err != nil {
		return nil, err
	}
	return parseACL(file, lines)
}

// ParseACL reads the text of an ACL file.
func ParseACL(text string) (*ACL, error) {
	const file = "the ACL file"
	lines, err := splitLines(file, []byte(text))
	if err != nil {
		return nil, err
	}
	return parseACL(file, lines)
}

func parseACL(file string, lines []string) (*ACL, error) {
	acl, user := &ACL{ByUser: map[string][]Rule{}}, ""
	return acl, eachLine(file, lines, func(line string) error {
		keyword, rest := CutWord(line)
		if keyword = strings.ToLower(keyword); keyword == "user" {
			if user = rest; user == "" {
				return errors.New(`"user" needs a name`)
			}
			return nil
		}
		if keyword != "topic" && keyword != "pattern" {
			return errors.New(`a line must start with "topic", "pattern" or "user"`)
		}
		access, filter := CutWord(rest)
		if filter == "" {
			access, filter = "readwrite", access
		}
		rule, ok := aclAccess[strings.ToLower(access)]
		if !ok {
			return fmt.Errorf("%q is not one of read, write, readwrite and deny", access)
		}
		if rule.MQTT, rule.Literal = filter, keyword == "topic"; rule.Literal {
			acl.ByUser[user] = append(acl.ByUser[user], rule)
		} else {
			acl.Everyone = append(acl.Everyone, rule)
		}
		return checkFilter(filter)
	})
}

// CutWord splits a line of one of Mosquitto's files after its first word.
func CutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
