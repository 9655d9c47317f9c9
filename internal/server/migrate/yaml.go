package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"actormq/internal/server/config"
)

// Conversion is what a converter makes of a file.
type Conversion struct {
	// Config is as it would be written: without defaults, and with the default group's keys in Declared.
	Config config.Config
	// Comments stand above the top-level keys that they are filed under.
	Comments map[string]string
	Report   Report
}

// YAML writes the configuration, and fails unless the broker would take it.
func (c *Conversion) YAML() ([]byte, error) {
	document := encode(reflect.ValueOf(c.Config))
	for i := 0; i < len(document.Content); i += 2 {
		key := document.Content[i]
		key.HeadComment = c.Comments[key.Value]
	}
	text, err := marshal(document)
	if err != nil {
		return nil, err
	}
	if _, err := config.Decode[config.Config]("the converted configuration", text); err != nil {
		return nil, err
	}
	return text, nil
}

// Check says why the broker would refuse these settings, so that a converter can blame the line that they came from.
func Check(group config.Group) error {
	text, err := marshal(encode(reflect.ValueOf(group)))
	if err != nil {
		return err
	}
	if _, err = config.Decode[config.Group]("", text); err == nil {
		return nil
	}
	if placed := errors.Unwrap(err); errors.Unwrap(placed) != nil {
		return errors.Unwrap(placed) // without the line and the key, which are not the user's
	}
	return err
}

func marshal(document *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(document), encoder.Close())
	return text.Bytes(), err
}

// encode goes by the json tags, as the configuration's reader does, and leaves out what is zero.
func encode(value reflect.Value) *yaml.Node {
	switch value := value.Interface().(type) {
	case config.Size:
		return text(value.String())
	case config.Duration:
		return text(spell(time.Duration(value)))
	case config.Flow:
		if value == (config.Flow{Pattern: value.Pattern}) {
			return text(string(value.Pattern))
		}
	}
	switch value.Kind() {
	case reflect.Pointer:
		return encode(value.Elem())
	case reflect.String:
		return text(value.String())
	case reflect.Slice:
		return encodeList(value)
	case reflect.Map:
		return encodeMap(value)
	case reflect.Struct:
		return encodeStruct(value)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value.Interface())}
}

func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if strings.ContainsAny(value, "\n\r\u00a0") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// oneLine keeps an entry of a list or of a map, such as a rule or a user, on a line of its own.
func oneLine(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.MappingNode {
		node.Style = yaml.FlowStyle
	}
	return node
}

func encodeList(value reflect.Value) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for i := range value.Len() {
		list.Content = append(list.Content, oneLine(encode(value.Index(i))))
	}
	return list
}

func encodeMap(value reflect.Value) *yaml.Node {
	mapping, keys := &yaml.Node{Kind: yaml.MappingNode}, value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		mapping.Content = append(mapping.Content, text(key.String()), oneLine(encode(value.MapIndex(key))))
	}
	return mapping
}

func encodeStruct(value reflect.Value) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, field := range reflect.VisibleFields(value.Type()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if inner := value.FieldByIndex(field.Index); key != "" && key != "-" && !inner.IsZero() {
			mapping.Content = append(mapping.Content, text(key), encode(inner))
		}
	}
	return mapping
}

// spell uses the largest unit that divides the time.
func spell(d time.Duration) string {
	for _, unit := range []struct {
		worth time.Duration
		name  string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}, {time.Millisecond, "ms"}} {
		if d%unit.worth == 0 {
			return fmt.Sprintf("%d%s", d/unit.worth, unit.name)
		}
	}
	return d.String()
}
