package config

import (
	"errors"
	"slices"
	"strings"
)

// Confidential is a secret that the broker has to keep as it is, to sign with or to present to another system.
// Whatever shows a group's settings shows Group.Redacted.
type Confidential string

// Withheld is shown in place of a secret. In a patch, it keeps the secret that is there.
const Withheld = "********"

// secretEditor returns what is to stand at a place for a value, which others may see only as shown.
type secretEditor func(place, value, shown string) string

func (edit secretEditor) of(place string, secret Confidential) Confidential {
	if secret == "" {
		return ""
	}
	return Confidential(edit(place, string(secret), Withheld))
}

// withSecrets returns a copy of the group in which each secret has been edited.
func (g Group) withSecrets(edit secretEditor) Group {
	g.editSecrets(edit)
	g.Bridges = slices.Clone(g.Bridges)
	for i := range g.Bridges {
		g.Bridges[i].editSecrets(edit)
	}
	return g
}

// Redacted returns the group as operators may see it.
func (g Group) Redacted() Group {
	return g.withSecrets(func(_, _, shown string) string { return shown })
}

// keepSecrets puts back those that a patch has as they were shown.
func (g *Group) keepSecrets(before Group) (err error) {
	known := map[[2]string]string{}
	before.withSecrets(func(place, value, shown string) string {
		known[[2]string{place, shown}] = value
		return value
	})
	*g = g.withSecrets(func(place, value, _ string) string {
		if !strings.HasSuffix(value, Withheld) {
			return value
		}
		kept, ok := known[[2]string{place, value}]
		if !ok {
			err = at(place, errors.New(Withheld+" stands for the secret that is there, and there is none; give the secret itself"))
		}
		return kept
	})
	return err
}
