package selector

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken     tokenKind = iota
	symbolToken            // an operator, or a keyword in upper case
	nameToken              // an identifier
	literalToken           // a string or a number
)

type token struct {
	kind   tokenKind
	text   string
	value  value // of a literal
	offset int
}

var (
	keywords  = strings.Fields("AND BETWEEN ESCAPE FALSE IN IS LIKE NOT NULL OR TRUE")
	operators = strings.Fields("<> <= >= < > = + - * / % ( ) ,")
	numeral   = regexp.MustCompile(`^(?:0[xX][0-9a-fA-F]+[lL]?|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[lLfFdD]?)`)
)

// lexer reads one token ahead. After a mistake it gives only endToken, so that parsing unwinds.
type lexer struct {
	source  string
	rest    string
	hyphens bool // identifiers may hold "-"
	token   token
	err     error
}

// fail records the first mistake, placed at the current token.
func (l *lexer) fail(format string, args ...any) {
	if l.err == nil {
		position := utf8.RuneCountInString(l.source[:l.token.offset]) + 1
		l.err = fmt.Errorf("invalid selector at character %d: %s", position, fmt.Sprintf(format, args...))
	}
	l.rest, l.token.kind = "", endToken
}

// advance moves to the next token, and returns the one it left.
func (l *lexer) advance() token {
	previous := l.token
	l.skipSpace()
	l.token = token{offset: len(l.source) - len(l.rest)}
	first, _ := utf8.DecodeRuneInString(l.rest)
	switch {
	case l.rest == "":
	case first == '\'':
		l.token.kind = literalToken
		l.token.value = textValue(l.quoted("'"))
	case first == '"':
		l.token.kind = nameToken
		l.token.text = l.quoted(`"`)
	case first == '.' || '0' <= first && first <= '9':
		l.number()
	case startsName(first):
		l.word()
	default:
		l.operator(first)
	}
	return previous
}

func (l *lexer) skipSpace() {
	for {
		l.rest = strings.TrimLeftFunc(l.rest, unicode.IsSpace)
		if strings.HasPrefix(l.rest, "--") && strings.Contains(l.rest, "\n") {
			_, l.rest, _ = strings.Cut(l.rest, "\n")
		} else if strings.HasPrefix(l.rest, "/*") && strings.Contains(l.rest[2:], "*/") {
			_, l.rest, _ = strings.Cut(l.rest[2:], "*/")
		} else {
			return
		}
	}
}

// quoted reads up to the closing quote. A doubled quote stands for itself.
func (l *lexer) quoted(quote string) string {
	var parts []string
	for strings.HasPrefix(l.rest, quote) {
		part, rest, closed := strings.Cut(l.rest[1:], quote)
		if !closed {
			l.fail("the quote is not closed")
			return ""
		}
		parts, l.rest = append(parts, part), rest
	}
	return strings.Join(parts, quote)
}

// leastMagnitude is a long only behind a minus sign. Any other literal that is too large for one is a float.
const leastMagnitude = "9223372036854775808"

// number reads a literal in Java's syntax.
func (l *lexer) number() {
	text := numeral.FindString(l.rest)
	l.token.kind, l.rest = literalToken, l.rest[len(text):]
	var err error
	if isHex := strings.ContainsAny(text, "xX"); !isHex && strings.ContainsAny(text, ".eEfFdD") {
		bits := 64
		if strings.ContainsAny(text, "fF") {
			bits = 32
		}
		var f float64
		f, err = strconv.ParseFloat(strings.TrimRight(text, "fFdD"), bits)
		l.token.value = floatValue(f)
	} else {
		var n uint64
		n, err = strconv.ParseUint(strings.TrimRight(text, "lL"), 0, 64)
		l.token.value = integerValue(int64(n))
		if n >= 1<<63 && !isHex {
			l.token.value, l.token.text = floatValue(float64(n)), strconv.FormatUint(n, 10)
		}
	}
	if err != nil {
		l.fail("the number is malformed or out of range")
	}
}

func startsName(r rune) bool { return unicode.IsLetter(r) || r == '_' || unicode.Is(unicode.Sc, r) }

func (l *lexer) word() {
	rest := strings.TrimLeftFunc(l.rest, func(r rune) bool {
		return startsName(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '-' && l.hyphens
	})
	l.token.kind, l.token.text, l.rest = nameToken, l.rest[:len(l.rest)-len(rest)], rest
	for _, keyword := range keywords {
		if len(keyword) == len(l.token.text) && strings.EqualFold(keyword, l.token.text) {
			l.token.kind, l.token.text = symbolToken, keyword
		}
	}
}

func (l *lexer) operator(first rune) {
	for _, operator := range operators {
		if rest, ok := strings.CutPrefix(l.rest, operator); ok {
			l.token.kind, l.token.text, l.rest = symbolToken, operator, rest
			return
		}
	}
	l.fail("unexpected %q", first)
}
