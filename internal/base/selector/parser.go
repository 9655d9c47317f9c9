package selector

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// expression is compiled code, and the kind of value it gives if the text alone tells.
type expression struct {
	evaluate evaluator
	kind     kind
}

// parser compiles by recursive descent, with one method for each level of precedence.
type parser struct {
	lexer
	convert bool
	depth   int
	scans   int // see Selector
}

func (p *parser) parse(text string) (evaluator, error) {
	p.source, p.rest = text, text
	p.advance()
	whole := p.or()
	if p.token.kind != endToken {
		p.fail("expected an operator or the end")
	}
	return p.as(boolean, whole), p.err
}

// accept takes the next token if it is one of these symbols.
func (p *parser) accept(symbols ...string) (string, bool) {
	if p.token.kind != symbolToken || !slices.Contains(symbols, p.token.text) {
		return "", false
	}
	return p.advance().text, true
}

func (p *parser) skip(symbol string) bool {
	_, ok := p.accept(symbol)
	return ok
}

func (p *parser) expect(symbol string) {
	if !p.skip(symbol) {
		p.fail("expected %s", symbol)
	}
}

func (p *parser) stringLiteral() string {
	if p.token.kind != literalToken || p.token.value.kind != text {
		p.fail("expected a string in single quotes")
	}
	return p.advance().value.text
}

// as checks that e can give the wanted kind, and converts text to it if that option is on.
func (p *parser) as(want kind, e expression) evaluator {
	if p.convert && want != text && (e.kind == anything || e.kind == text) {
		return func(s subject) value { return e.evaluate(s).convertedTo(want) }
	}
	if e.kind != anything && e.kind != want {
		p.fail("expected %s before this, not %s", want, e.kind)
	}
	return e.evaluate
}

// nested parses one level further in.
func (p *parser) nested(parse func() expression) expression {
	if p.depth++; p.depth > MaxNesting {
		p.fail("nested more than %d deep", MaxNesting)
	}
	e := parse()
	p.depth--
	return e
}

func (p *parser) or() expression  { return p.junction("OR", yes, p.and) }
func (p *parser) and() expression { return p.junction("AND", no, p.not) }

func (p *parser) junction(keyword string, decisive value, operand func() expression) expression {
	first := operand()
	if !p.skip(keyword) {
		return first
	}
	terms := []evaluator{p.as(boolean, first)}
	for more := true; more; more = p.skip(keyword) {
		terms = append(terms, p.as(boolean, operand()))
	}
	return expression{junction(decisive, terms...), boolean}
}

func (p *parser) not() expression {
	if p.skip("NOT") {
		return expression{negation(p.as(boolean, p.nested(p.not))), boolean}
	}
	return p.predicate()
}

func (p *parser) predicate() expression {
	left := p.sum()
	if operator, ok := p.accept("=", "<>", "<", "<=", ">", ">="); ok {
		return expression{p.comparison(operator, left, p.sum()), boolean}
	}
	var test evaluator
	is := p.skip("IS")
	negated := p.skip("NOT")
	switch {
	case is:
		p.expect("NULL")
		test = func(s subject) value { return booleanValue(left.evaluate(s).kind == null) }
	case p.skip("BETWEEN"):
		return expression{p.between(left, negated), boolean}
	case p.skip("IN"):
		test = p.in(left)
	case p.skip("LIKE"):
		test = p.like(left)
	case negated:
		p.fail("expected BETWEEN, IN or LIKE")
		return left
	default:
		return left
	}
	if negated {
		test = negation(test)
	}
	return expression{test, boolean}
}

func (p *parser) comparison(operator string, left, right expression) evaluator {
	want := left.kind
	switch {
	case left.kind == null || right.kind == null:
		p.fail("NULL cannot be compared: use IS NULL")
	case operator != "=" && operator != "<>":
		want = number
	case want == anything || want == text && right.kind != anything:
		want = right.kind
	}
	if want == anything || want == text && p.convert {
		return comparison(operator, left.evaluate, right.evaluate, p.convert)
	}
	return comparison(operator, p.as(want, left), p.as(want, right), false)
}

func (p *parser) between(middle expression, negated bool) evaluator {
	low := p.sum()
	p.expect("AND")
	high := p.sum()
	if negated {
		return junction(yes, p.comparison("<", middle, low), p.comparison(">", middle, high))
	}
	return junction(no, p.comparison(">=", middle, low), p.comparison("<=", middle, high))
}

func (p *parser) in(left expression) evaluator {
	members := make(map[string]bool)
	p.expect("(")
	for more := true; more; more = p.skip(",") {
		members[p.stringLiteral()] = true
	}
	p.expect(")")
	return textTest(p.as(text, left), func(s string) bool { return members[s] })
}

func (p *parser) like(left expression) evaluator {
	source, escape := p.stringLiteral(), noEscape
	if p.skip("ESCAPE") {
		character := p.stringLiteral()
		if utf8.RuneCountInString(character) != 1 {
			p.fail("ESCAPE takes one character")
		}
		escape, _ = utf8.DecodeRuneInString(character)
	}
	p.scans += len(source)
	return textTest(p.as(text, left), compileLike(source, escape).matches)
}

func (p *parser) sum() expression     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() expression { return p.arithmetic(p.signed, "*", "/", "%") }

func (p *parser) arithmetic(operand func() expression, operators ...string) expression {
	left := operand()
	for {
		operator, ok := p.accept(operators...)
		if !ok {
			return left
		}
		right := operand()
		if operator == "+" && (left.kind == text || right.kind == text) {
			left = expression{concatenation(p.as(text, left), p.as(text, right)), text}
		} else {
			left = expression{arithmetic(operator[0], p.as(number, left), p.as(number, right)), number}
		}
	}
}

func (p *parser) signed() expression {
	sign, ok := p.accept("+", "-")
	if !ok {
		return p.primary()
	}
	if sign == "-" && p.token.kind == literalToken && p.token.text == leastMagnitude {
		p.advance()
		return constant(integerValue(math.MinInt64))
	}
	zero := constant(integerValue(0)).evaluate
	return expression{arithmetic(sign[0], zero, p.as(number, p.nested(p.signed))), number}
}

func (p *parser) primary() expression {
	switch {
	case p.token.kind == literalToken:
		return constant(p.advance().value)
	case p.token.kind == nameToken:
		return p.name()
	case p.skip("TRUE"):
		return constant(yes)
	case p.skip("FALSE"):
		return constant(no)
	case p.skip("NULL"):
		return constant(unknown)
	case p.skip("("):
		inner := p.nested(p.or)
		p.expect(")")
		return inner
	}
	p.fail("expected a name, a value or (")
	return constant(unknown)
}

func (p *parser) name() expression {
	name := p.advance().text
	switch upper := strings.ToUpper(name); {
	case (upper == "XPATH" || upper == "XQUERY") && p.token.kind == literalToken:
		p.fail("%s is not supported: selectors do not read bodies", upper)
	case !p.skip("("):
	case upper == "REGEX":
		return p.regex()
	default:
		p.fail("the only function is REGEX")
	}
	return expression{field(name), anything}
}

func (p *parser) regex() expression {
	pattern, err := regexp.Compile(p.stringLiteral())
	if err != nil {
		p.fail("the pattern before this is not a regular expression in RE2 syntax")
		return constant(unknown)
	}
	p.scans += instructions(pattern)
	p.expect(",")
	operand := p.as(text, p.nested(p.sum))
	p.expect(")")
	return expression{textTest(operand, pattern.MatchString), boolean}
}

// instructions is the length of a regular expression's program, which repeats can make far longer than its text.
func instructions(pattern *regexp.Regexp) int {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has compiled once
	program, _ := syntax.Compile(parsed.Simplify())
	return len(program.Inst)
}

func constant(v value) expression { return expression{func(subject) value { return v }, v.kind} }
