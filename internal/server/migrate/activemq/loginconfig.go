package activemq

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"actormq/internal/server/migrate"
)

// loginModule is a line of a domain in JAAS's login.config.
type loginModule struct {
	migrate.Place
	class   string
	control string // required, requisite, sufficient or optional
	options map[string]string
}

// token is a word, a quoted text without its quotes, or one of { } ; and =.
type token struct {
	text   string
	symbol bool
	line   int
}

var (
	jaasToken  = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[{};=]|[^\s{};="'/]+|\s+|.`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

func tokenize(text string) (tokens []token) {
	line := 1
	for _, word := range jaasToken.FindAllString(text, -1) {
		switch {
		case strings.TrimSpace(word) == "" || strings.HasPrefix(word, "//") || strings.HasPrefix(word, "/*"):
		case len(word) > 1 && (word[0] == '"' || word[0] == '\''):
			tokens = append(tokens, token{jaasEscape.ReplaceAllString(word[1:len(word)-1], "$1"), false, line})
		default:
			tokens = append(tokens, token{word, strings.Contains(`{};="'/`, word), line})
		}
		line += strings.Count(word, "\n")
	}
	return tokens
}

// loginParser reads NAME { CLASS CONTROL KEY=VALUE ... ; ... }; ... After its first mistake it takes nothing more.
type loginParser struct {
	file   string
	tokens []token
	line   int
	err    error
}

func (p *loginParser) before(symbol string) bool {
	return p.err == nil && (len(p.tokens) == 0 || !p.tokens[0].symbol || p.tokens[0].text != symbol)
}

// take returns the next token, which must be this symbol or, for "", no symbol.
func (p *loginParser) take(symbol string) string {
	if p.err != nil {
		return ""
	}
	next := token{symbol: true, line: p.line}
	if len(p.tokens) > 0 {
		next, p.tokens = p.tokens[0], p.tokens[1:]
	}
	if p.line = next.line; next.symbol != (symbol != "") || next.symbol && next.text != symbol {
		p.err = fmt.Errorf("%s:%d: this is not a JAAS configuration: expected %s", p.file, p.line, cmp.Or(symbol, "a name"))
	}
	return next.text
}

func (p *loginParser) module() loginModule {
	m := loginModule{class: p.take(""), options: map[string]string{}}
	m.Place = migrate.Place{File: p.file, Line: p.line}
	m.control = strings.ToLower(p.take(""))
	if p.err == nil && !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, m.control) {
		p.err = fmt.Errorf("%s: a login module must be required, requisite, sufficient or optional", m.Place)
	}
	for p.before(";") {
		key := p.take("")
		p.take("=")
		m.options[key] = p.take("")
	}
	p.take(";")
	return m
}

// readDomain returns the modules of a domain of login.config.
func (c *converter) readDomain(name string) ([]loginModule, error) {
	resource, _ := c.placeholders.lookup("java.security.auth.login.config")
	file, err := c.locate(cmp.Or(resource, "login.config"), c.folder)
	if err != nil {
		return nil, err
	}
	text, err := readText(file, unicode.UTF8)
	if err != nil {
		return nil, fmt.Errorf("%w; name it with -Djava.security.auth.login.config=FILE", err)
	}
	p, domains := loginParser{file: file, tokens: tokenize(text)}, map[string][]loginModule{}
	for len(p.tokens) > 0 && p.err == nil {
		domain := p.take("")
		for p.take("{"); p.before("}"); {
			domains[domain] = append(domains[domain], p.module())
		}
		p.take("}")
		p.take(";")
	}
	switch {
	case p.err != nil:
		return nil, p.err
	case domains[name] != nil:
		return domains[name], nil
	case domains["other"] != nil: // JAAS's fallback
		return domains["other"], nil
	}
	return nil, fmt.Errorf("%s has no domain %q", file, name)
}

// readModuleFile reads the properties file that an option of a module names.
func (c *converter) readModuleFile(m loginModule, option, usual string) ([]property, error) {
	folder, name := &attribute{value: m.options["baseDir"]}, &attribute{value: cmp.Or(m.options[option], usual)}
	c.placeholders.expand(folder)
	c.placeholders.expand(name)
	if unknown := cmp.Or(folder.unknown, name.unknown); unknown != "" {
		return nil, fmt.Errorf("%s: %s", option, unknown)
	}
	return c.readProperties(filepath.Join(folder.value, name.value), filepath.Dir(m.File), javaEncoding)
}
