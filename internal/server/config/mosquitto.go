package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// readPasswordFile adds the users of a Mosquitto password file. One that
// stands in users without a secret keeps its rules and gets the file's hash.
func readPasswordFile(file string, users map[string]User) error {
	return eachLine(file, func(line string) error {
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

func readACLFile(file string) (*ACL, error) {
	acl, user := &ACL{ByUser: map[string][]Rule{}}, ""
	return acl, eachLine(file, func(line string) error {
		keyword, rest := cutWord(line)
		if keyword = strings.ToLower(keyword); keyword == "user" {
			if user = rest; user == "" {
				return errors.New(`"user" needs a name`)
			}
			return nil
		}
		if keyword != "topic" && keyword != "pattern" {
			return errors.New(`a line must start with "topic", "pattern" or "user"`)
		}
		access, filter := cutWord(rest)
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

func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
