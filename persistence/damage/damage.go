// Package damage describes what is wrong with a stored file.
package damage

import (
	"fmt"
	"regexp"
	"strconv"

	"actormq/persistence"
	"actormq/persistence/keys"
)

// Finding is one damaged place. As an error, it is a persistence.ErrDamaged.
type Finding struct {
	File    string   // empty if it is not known
	Problem string   // what is wrong
	Lost    []string // the records that it cost, as far as they can be named
}

// In returns a finding in a file.
func In(file, format string, args ...any) *Finding {
	return &Finding{File: file, Problem: fmt.Sprintf(format, args...)}
}

func (f *Finding) Error() string {
	if f.File == "" {
		return fmt.Sprintf("%v: %s", persistence.ErrDamaged, f.Problem)
	}
	return fmt.Sprintf("%v: %s: %s", persistence.ErrDamaged, f.File, f.Problem)
}

func (f *Finding) Unwrap() error { return persistence.ErrDamaged }

// Record names a group's record in words.
func Record(group persistence.GroupID, key []byte) string {
	return fmt.Sprintf("%s in group %d", keys.Describe(key), group)
}

// recordsGroup finds the last such words, since a topic's name comes before them.
var recordsGroup = regexp.MustCompile(`(?s)^(.* in )group (\d+)(.*)$`)

// NameGroup puts other words in place of the group's number, in a text that has a Record.
func NameGroup(text string, name func(persistence.GroupID) string) string {
	if parts := recordsGroup.FindStringSubmatch(text); parts != nil {
		if group, err := strconv.ParseUint(parts[2], 10, 32); err == nil {
			return parts[1] + name(persistence.GroupID(group)) + parts[3]
		}
	}
	return text
}
