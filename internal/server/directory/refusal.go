package directory

import (
	"errors"
	"fmt"

	"actormq/internal/server/config"
)

// Why a change is refused.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrNotFound = errors.New("does not exist")
	// ErrConflict covers a name that is taken, and a change to what the file declares.
	ErrConflict = errors.New("conflict")
)

// refusal is one of the package's errors, in words of its own.
type refusal struct {
	kind    error
	text    string
	mistake *Mistake
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Mistake is the one place in a request that it was refused for.
type Mistake struct {
	// Path has keys, and positions in lists counted from 1.
	Path    []string `json:"path"`
	Problem string   `json:"problem"`
}

// MistakeIn returns nil for an error that is about no one place.
func MistakeIn(err error) *Mistake {
	r, _ := errors.AsType[refusal](err)
	return r.mistake
}

func invalid(err error) error {
	r := refusal{kind: ErrInvalid, text: err.Error()}
	if path, problem := config.PlaceOf(err); path != nil {
		r.mistake = &Mistake{path, problem.Error()}
	}
	return r
}

// ofName makes a refusal one of the request's name.
func ofName(err error) error {
	r, _ := errors.AsType[refusal](err)
	r.mistake = &Mistake{[]string{"name"}, r.text}
	return r
}

func conflict(what, name, why string) error {
	return refusal{kind: ErrConflict, text: fmt.Sprintf("the %s %q %s", what, name, why)}
}

const inFile = "is declared in the configuration; change it there and reload"
