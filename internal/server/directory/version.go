package directory

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"actormq/internal/server/config"
	"actormq/persistence"
)

// Version tells one state of a group's or a user's settings from another, alike on every node.
// A change that names one is made only if that is still the state. The empty Version accepts any.
type Version string

// ErrChanged refuses a change whose Version is out of date.
var ErrChanged = errors.New("it has changed")

// Version covers the settings as operators see them, and only counts the changes of secrets, so it cannot be used to guess one.
func (s *State) Version() Version { return digest(s.id, s.secretChanges, s.Redacted()) }

func onlySecretsDiffer(a, b config.Group) bool {
	return digest(0, 0, a) != digest(0, 0, b) && digest(0, 0, a.Redacted()) == digest(0, 0, b.Redacted())
}

// Version covers a password's hash, which is salted, and never a password.
func (u *User) Version() Version {
	settings := u.User
	settings.Password = ""
	return digest(u.group, 0, settings)
}

// digest takes in the group's id, which differs in a new group of the same name.
func digest[T any](group persistence.GroupID, secretChanges int, settings T) Version {
	text, _ := json.Marshal(settings) // they are stored so
	return Version(fmt.Sprintf("%.10x", sha256.Sum256(fmt.Append(text, group, secretChanges))))
}

func (v Version) check(present func() Version, what, name string) error {
	if v == "" || v == present() {
		return nil
	}
	return refusal{kind: ErrChanged, text: fmt.Sprintf("the %s %q has changed since it was read; look at it again", what, name)}
}
