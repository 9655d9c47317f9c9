package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a small file endless.
const (
	maxDepth  = 32
	maxValues = 2_000_000
)

// yamlReader turns a file into a layer, noting the line of every key.
type yamlReader struct {
	file    string
	sources sources
	values  int
}

// lineStart is what precedes a line's value. Text copied from a web page has no-break spaces there.
var lineStart = regexp.MustCompile(`^[-\pZ]*([\w.-]+:\pZ*)?`)

func readYAML(file string) (layer, error) {
	lines, err := ReadLines(file)
	if err != nil {
		return layer{}, err
	}
	for i, line := range lines {
		start := lineStart.FindString(line)
		lines[i] = strings.ReplaceAll(start, "\u00a0", " ") + line[len(start):]
	}
	return parseYAML(file, lines)
}

func parseYAML(file string, lines []string) (_ layer, err error) {
	r := yamlReader{file: file, sources: sources{}}
	read := layer{sources: r.sources}
	for decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n"))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return read, nil
		} else if err != nil {
			return layer{}, r.syntaxError(err, lines)
		}
		switch top := document.Content[0]; {
		case top.Tag == "!!null":
		case read.tree != nil:
			return layer{}, r.errorAt(top, "a second YAML document starts here; the file may hold only one")
		case top.Kind != yaml.MappingNode:
			return layer{}, r.errorAt(top, `expected keys and values, as in "key: value"`)
		default:
			if read.tree, err = r.mapping(top, nil); err != nil {
				return layer{}, err
			}
		}
	}
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

func (r *yamlReader) syntaxError(err error, lines []string) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return fmt.Errorf("%s: %w", r.file, err)
	}
	// The parser often names the line where the enclosing block began, or none.
	// The mistake is on the first line from there whose addition brings this error about.
	number, _ := strconv.Atoi(parts[1])
	for end := max(number, 1); end <= min(len(lines), number+2000); end++ {
		failure := yaml.Unmarshal([]byte(strings.Join(lines[:end], "\n")), new(yaml.Node))
		if failure != nil && strings.HasSuffix(failure.Error(), parts[2]) {
			number = end
			break
		}
	}
	number = min(max(number, 1), len(lines))
	advice := "check the indentation, and quote values that hold symbols"
	if strings.HasPrefix(strings.TrimLeft(lines[number-1], " "), "\t") {
		advice = "indent with spaces, not tabs"
	}
	cause := parts[2]
	if strings.HasPrefix(cause, "unknown anchor") {
		cause = "unknown anchor" // it may be a password that starts with "*"
	}
	return fmt.Errorf("%s:%d: this is not valid YAML (%s); %s", r.file, number, cause, advice)
}

func (r *yamlReader) errorAt(node *yaml.Node, text string) error {
	return fmt.Errorf("%s:%d: %s", r.file, node.Line, text)
}

func (r *yamlReader) value(node *yaml.Node, path []string) (any, error) {
	if r.values++; r.values > maxValues || len(path) > maxDepth {
		return nil, r.errorAt(node, "the aliases here expand too far")
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return r.value(node.Alias, path)
	case node.Kind == yaml.MappingNode:
		return r.mapping(node, path)
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = r.child(item, item, append(path, strconv.Itoa(i+1))); err != nil {
				return nil, err
			}
		}
		return list, nil
	case !strings.HasPrefix(node.Tag, "!!"):
		return nil, r.errorAt(node, `quote a value that starts with "!"`)
	case node.Tag == "!!null":
		return nil, nil
	}
	return node.Value, nil
}

func (r *yamlReader) child(label, node *yaml.Node, path []string) (any, error) {
	r.sources.set(path, source{name: r.file, line: label.Line})
	return r.value(node, path)
}

func (r *yamlReader) mapping(node *yaml.Node, path []string) (tree, error) {
	all, lines := tree{}, map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		var err error
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			err = r.errorAt(key, "a key must be plain text")
		case repeated:
			err = r.errorAt(key, fmt.Sprintf("the key %q already stands on line %d", key.Value, first))
		case key.Tag == "!!merge":
			err = r.merge(all, value, path)
		default:
			all[key.Value], err = r.child(key, value, append(path, key.Value))
		}
		if err != nil {
			return nil, err
		}
		lines[key.Value] = key.Line
	}
	return all, nil
}

// merge serves YAML's "<<" key: it adds the keys that are not yet set.
func (r *yamlReader) merge(into tree, node *yaml.Node, path []string) error {
	value, err := r.value(node, append(path, "<<"))
	if err != nil {
		return err
	}
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		keys, ok := item.(tree)
		if !ok {
			return r.errorAt(node, `"<<" needs keys and values`)
		}
		for key, value := range keys {
			if _, set := into[key]; !set {
				into[key] = value
			}
		}
	}
	return nil
}
