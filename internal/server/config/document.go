package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Validator is a part of another package's document that checks itself once it has been read.
type Validator interface{ Validate() error }

// Decode reads any YAML document as the configuration is read: by its fields' json tags, however
// the file was saved, and with no unknown key. An error is one line, which names the file and line.
func Decode[T any](file string, content []byte) (*T, error) {
	lines, err := splitLines(file, content)
	if err != nil {
		return nil, err
	}
	read, err := parseYAML(file, lines)
	if err != nil {
		return nil, err
	}
	target := new(T)
	if err := decode(read.tree, reflect.ValueOf(target).Elem()); err != nil {
		if m, ok := errors.AsType[*mistake](err); ok && read.sources.nearest(m.path).line > 0 {
			return nil, read.sources.explain(err)
		}
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return target, nil
}

// At places a Validator's error, if there is one, under a path of keys and of list positions from 1.
func At(err error, path ...string) error {
	for _, key := range slices.Backward(path) {
		err = at(key, err)
	}
	return err
}

// PlaceOf undoes At. The path is nil for an error that has no place.
func PlaceOf(err error) (path []string, problem error) {
	if m, ok := errors.AsType[*mistake](err); ok {
		return m.path, m.err
	}
	return nil, err
}
