package config

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// tree is a document in the form that koanf merges. Its values are trees, []any, nil and
// scalars. A scalar stays as it was written until the field that it is for gives it a type.
type tree = map[string]any

// mistake is an error at a place in a document.
type mistake struct {
	path []string // keys, and positions in lists counted from 1
	err  error
}

func (m *mistake) Error() string {
	steps := slices.Clone(m.path)
	for i, step := range steps {
		if quoted := strconv.Quote(step); quoted[1:len(quoted)-1] != step {
			steps[i] = quoted
		}
	}
	return strings.Join(steps, ".") + ": " + m.err.Error()
}

func (m *mistake) Unwrap() error { return m.err }

// at places an error, if there is one, under a key.
func at(key string, err error) error {
	if err == nil {
		return nil
	}
	if deeper, ok := errors.AsType[*mistake](err); ok {
		return &mistake{append([]string{key}, deeper.path...), deeper.err}
	}
	return &mistake{[]string{key}, err}
}

// Patch applies a JSON object as a merge patch: keys left out stay, null restores a default, and
// a list is replaced whole. Values are read and checked as in the file. On an error, discard the target.
func Patch[T Group | User](target *T, object []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	var changes tree
	if err := decoder.Decode(&changes); err != nil || changes == nil || decoder.More() {
		return errors.New("expected one JSON object")
	}
	if user, ok := any(target).(*User); ok {
		if _, replaced := changes["password"]; replaced {
			user.Hash = ""
		}
		if changes["password"] == "" {
			return at("password", errors.New("it is empty; null removes a password"))
		}
	}
	if group, ok := any(target).(*Group); ok {
		return group.patch(changes)
	}
	return decode(changes, reflect.ValueOf(target).Elem())
}

func (g *Group) patch(changes tree) error {
	before := *g
	roles, _ := changes["roles"].(tree)
	g.Roles = g.Roles.without(roles) // its map may be shared with the settings that are in force
	g.HTTPAuth.Headers = maps.Clone(g.HTTPAuth.Headers)
	if err := decode(changes, reflect.ValueOf(g).Elem()); err != nil {
		return err
	}
	if err := g.keepSecrets(before); err != nil {
		return err
	}
	return cmp.Or(at("jwt", g.JWT.check()), g.JWT.readKey())
}

// decode sets a value from a part of a tree, and then has it check itself.
func decode(from any, to reflect.Value) error {
	if from == nil {
		to.SetZero()
	} else if err := fill(from, to); err != nil {
		return err
	}
	if whole, ok := to.Addr().Interface().(interface{ check() error }); ok {
		return whole.check()
	}
	if whole, ok := to.Addr().Interface().(Validator); ok {
		return whole.Validate()
	}
	return nil
}

func fill(from any, to reflect.Value) error {
	keys, isTree := from.(tree)
	list, isList := from.([]any)
	switch {
	case isScalar(to.Type()) && (!mayBeWrittenOut(to.Type()) || !isTree && !isList):
		if isTree || isList {
			return errors.New("expected a single value")
		}
		return fillScalar(fmt.Sprint(from), to)
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return decode(from, to.Elem())
	case to.Kind() == reflect.Slice:
		if text, ok := from.(string); ok && isScalar(to.Type().Elem()) {
			for item := range strings.SplitSeq(text, ",") {
				list = append(list, strings.TrimSpace(item))
			}
		} else if !isList {
			return errors.New("expected a list")
		}
		return fillList(list, to)
	case isList && isScalar(to.Type()):
		return errors.New(`expected keys and values, as in "key: value", with no "-" before them`)
	case !isTree:
		return errors.New(`expected keys and values, as in "key: value"`)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if err := fillKey(key, keys[key], to); err != nil {
			return at(key, err)
		}
	}
	return nil
}

func isScalar(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Int64, reflect.Float64}, t.Kind()) ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// mayBeWrittenOut reports whether a type that reads itself from text also takes keys and values.
func mayBeWrittenOut(t reflect.Type) bool {
	return t.Kind() == reflect.Map || t.Kind() == reflect.Struct && len(fieldsOf(t)) > 0
}

func fillScalar(text string, to reflect.Value) (err error) {
	switch to := to.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = to.UnmarshalText([]byte(text))
	case *Size:
		*to, err = ParseSize(text)
	case *int:
		*to, err = parseCount(text)
	case *float64:
		*to, err = parseFactor(text)
	case *bool:
		*to, err = parseSwitch(text)
	case *string:
		*to = text
	case *Confidential:
		*to = Confidential(text)
	default:
		panic(fmt.Sprintf("config: no way to read a %T", to))
	}
	return err
}

func fillList(list []any, to reflect.Value) error {
	if to.SetZero(); len(list) > 0 {
		to.Set(reflect.MakeSlice(to.Type(), len(list), len(list)))
	}
	for i, item := range list {
		err := errors.New("this entry is empty")
		if item != nil {
			err = decode(item, to.Index(i))
		}
		if err != nil {
			return at(strconv.Itoa(i+1), err)
		}
	}
	return nil
}

// fillKey sets one entry of a map, or one field of a struct.
func fillKey(key string, from any, to reflect.Value) error {
	if to.Kind() == reflect.Map {
		entry := reflect.New(to.Type().Elem()).Elem()
		if to.IsNil() {
			to.Set(reflect.MakeMap(to.Type()))
		}
		err := decode(from, entry)
		to.SetMapIndex(reflect.ValueOf(key), entry)
		return err
	}
	fields := fieldsOf(to.Type())
	field, ok := fields[key]
	if !ok {
		return unknownKey(key, fields)
	}
	return decode(from, to.FieldByIndex(field.Index))
}

// fieldsOf lists a struct's fields, embedded ones included, by their keys.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if known, ok := knownFields.Load(t); ok {
		return known.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}
	knownFields.Store(t, fields)
	return fields
}

var knownFields sync.Map

func unknownKey(key string, fields map[string]reflect.StructField) error {
	known := slices.Sorted(maps.Keys(fields))
	for _, outer := range known {
		if t := fields[outer].Type; t.Kind() == reflect.Struct && fieldsOf(t)[key].Name != "" {
			return fmt.Errorf("unknown key; it belongs under %q", outer)
		}
	}
	key = strings.ToLower(key)
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(key, a) - distance(key, b) })
	if distance(key, nearest) <= 2 {
		return fmt.Errorf("unknown key; did you mean %q?", nearest)
	}
	return fmt.Errorf("unknown key; the keys here are %s", strings.Join(known, ", "))
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
