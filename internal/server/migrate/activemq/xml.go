package activemq

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"actormq/internal/server/migrate"
)

const (
	maxNesting = 100
	// maxEntityBytes bounds the text that all the entities of a file expand to.
	maxEntityBytes = 1 << 20
	// entityMark stands on both sides of the name of an entity that is not expanded. It is for private use.
	entityMark = "\U0010FFF0"
)

var (
	declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)
	entityDefinition = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)\s+(?:"([^"<&]*)"|'([^'<&]*)')?`)
	attributeInTag   = regexp.MustCompile(`[^\s=<]+\s*=\s*(?:"[^"]*"|'[^']*')`)
	unexpandedEntity = regexp.MustCompile(entityMark + "(.*?)" + entityMark)
	attributeSpaces  = strings.NewReplacer("\n", " ", "\t", " ")
)

// readXML returns a file's root element. It opens no other file.
func readXML(file string) (*element, error) {
	raw, err := readFile(file)
	if err != nil {
		return nil, err
	}
	label := "utf-8"
	// A declaration that can be read byte by byte is not in UTF-16, whatever it says.
	if declared := declaredEncoding.FindSubmatch(raw); declared != nil && !strings.HasPrefix(strings.ToLower(string(declared[1])), "utf-16") {
		label = string(declared[1])
	}
	unmarked, err := htmlindex.Get(label)
	if err != nil {
		return nil, fmt.Errorf("%s:1: the encoding %.40q is not known; save the file as UTF-8", file, label)
	}
	text, err := decode(file, raw, unmarked)
	if err != nil {
		return nil, err
	}
	return parseXML(file, text)
}

func parseXML(file, text string) (*element, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	open := []*element{{}}
	for {
		start, at := decoder.InputOffset(), migrate.Place{File: file}
		at.Line, _ = decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			// What follows an ampersand may be the rest of a password.
			problem, _, _ := strings.Cut(syntax.Msg, " &")
			return nil, fmt.Errorf("%s:%d: this is not valid XML: %s", file, syntax.Line, problem)
		} else if err != nil {
			return nil, fmt.Errorf("%s: this is not valid XML: %w", at, err)
		}
		switch parent := open[len(open)-1]; token := token.(type) {
		case xml.Directive:
			decoder.Entity = entities(string(token), text)
		case xml.StartElement:
			if len(open) > maxNesting {
				return nil, fmt.Errorf("%s: elements are nested more than %d deep", at, maxNesting)
			}
			e := newElement(token, at, text[start:decoder.InputOffset()])
			parent.children, open = append(parent.children, e), append(open, e)
		case xml.EndElement:
			parent.lastLine, open = at.Line, open[:len(open)-1]
		case xml.CharData:
			parent.addText(string(token), at)
		}
	}
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is empty", file)
	} else if len(open[0].children) != 1 {
		return nil, fmt.Errorf("%s is not an XML document: it has %d root elements", file, len(open[0].children))
	}
	return open[0].children[0], nil
}

// entities expands those of a DOCTYPE that are plain text, and marks the others: external ones, and those with markup.
func entities(doctype, document string) map[string]string {
	values, room := map[string]string{}, maxEntityBytes
	for _, definition := range entityDefinition.FindAllStringSubmatch(doctype, 1000) {
		name, value := definition[1], definition[2]+definition[3]
		if room -= len(value) * strings.Count(document, "&"+name+";"); value == "" || room < 0 {
			value = entityMark + name + entityMark
		}
		values[name] = value
	}
	return values
}

func newElement(token xml.StartElement, at migrate.Place, tag string) *element {
	e := &element{Place: at, name: token.Name.Local}
	if inPackage, ok := strings.CutPrefix(token.Name.Space, "java://"); ok {
		e.name, e.class = "bean", inPackage+"."+e.name
	}
	spans, counted := attributeInTag.FindAllStringIndex(tag, -1), 0
	for i, a := range token.Attr {
		if i < len(spans) {
			at.Line, counted = at.Line+strings.Count(tag[counted:spans[i][0]], "\n"), spans[i][0]
		}
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Local != "schemaLocation" {
			e.attributes = append(e.attributes, &attribute{Place: at, name: a.Name.Local, value: attributeSpaces.Replace(a.Value)})
		}
	}
	return e
}

// isInclusion reports whether an element stands for text that was not read: an entity, or an XInclude.
func isInclusion(e *element) bool { return strings.HasPrefix(e.name, "&") || e.name == "include" }

// addText turns each entity that was not expanded into a child, since it may stand for elements.
func (e *element) addText(text string, at migrate.Place) {
	if trimmed := strings.TrimSpace(text); trimmed != "" {
		e.text = append(e.text, trimmed...)
	}
	for line := range strings.Lines(text) {
		for _, entity := range unexpandedEntity.FindAllStringSubmatch(line, -1) {
			e.children = append(e.children, &element{Place: at, name: "&" + entity[1] + ";"})
		}
		at.Line++
	}
}
