package admin

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// objectName is a JMX bean's name, DOMAIN:KEY=VALUE,..., or a pattern of names.
type objectName struct {
	domain string
	keys   map[string]string
	open   bool // a "*" among the keys admits further ones
}

// maxObjectNameBytes bounds the work of matching a pattern.
const maxObjectNameBytes = 64 << 10

func parseObjectName(text string) (objectName, error) {
	domain, list, _ := strings.Cut(text, ":")
	name := objectName{domain: domain, keys: map[string]string{}}
	for pair := range strings.SplitSeq(list, ",") {
		switch key, value, paired := strings.Cut(pair, "="); {
		case pair == "*":
			name.open = true
		case !paired || key == "" || len(text) > maxObjectNameBytes:
			return name, fmt.Errorf("%.200q is not a name such as %s:type=Broker,*", text, beanDomain)
		default:
			name.keys[key] = value
		}
	}
	return name, nil
}

// String gives the canonical form, whose keys are in order.
func (n objectName) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(n.keys)) {
		pairs = append(pairs, key+"="+n.keys[key])
	}
	return n.domain + ":" + strings.Join(pairs, ",")
}

// with returns the name with further keys and values, given in turn.
func (n objectName) with(pairs ...string) objectName {
	n.keys = maps.Clone(n.keys)
	for pair := range slices.Chunk(pairs, 2) {
		n.keys[pair[0]] = pair[1]
	}
	return n
}

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?") }

func (n objectName) isPattern() bool {
	return n.open || hasWildcard(n.domain) || slices.ContainsFunc(slices.Collect(maps.Values(n.keys)), hasWildcard)
}

// namePattern is an objectName that is ready to be matched.
type namePattern struct {
	domain func(string) bool
	values map[string]func(string) bool
	open   bool
}

func (n objectName) pattern() namePattern {
	p := namePattern{domain: glob(n.domain), values: map[string]func(string) bool{}, open: n.open}
	for key, value := range n.keys {
		p.values[key] = glob(value)
	}
	return p
}

// glob returns the test of a pattern in which "*" is any text and "?" any character.
func glob(pattern string) func(string) bool {
	if hasWildcard(pattern) {
		wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\\`, `\\`)
		if compiled, err := regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$"); err == nil { // or else it is not UTF-8
			return compiled.MatchString
		}
	}
	return func(text string) bool { return text == pattern }
}

// admits reports whether the pattern could match a name that has this value under this key.
func (p namePattern) admits(key, value string) bool {
	if matches := p.values[key]; matches != nil {
		return matches(value)
	}
	return p.open
}

// covers reports whether the pattern could match a name that has the keys of this one, and these others.
func (p namePattern) covers(name objectName, others ...string) bool {
	for key := range p.values {
		if _, has := name.keys[key]; !has && !slices.Contains(others, key) {
			return false
		}
	}
	for key, value := range name.keys {
		if !p.admits(key, value) {
			return false
		}
	}
	return p.domain(name.domain) && (p.open || len(p.values) == len(name.keys)+len(others))
}
