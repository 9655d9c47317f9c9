package activemq

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"actormq/internal/server/migrate"
)

// placeholders gives ${NAME} its value.
type placeholders struct {
	given   map[string]string // on the command line; these win
	files   map[string]string
	assumed map[string]string // what ActiveMQ's start script would set
	getenv  func(string) string
	// environmentFirst has the environment win over the files.
	environmentFirst bool
	// incomplete says that a file could not be read.
	incomplete bool
	// foreignPrefixes begin placeholders of another syntax, which are not expanded.
	foreignPrefixes []string
}

func newPlaceholders(folder string, options Options) *placeholders {
	p := &placeholders{given: options.Properties, files: map[string]string{}, getenv: options.Getenv}
	folder = absolute(folder)
	installation := folder
	if filepath.Base(folder) == "conf" {
		installation = filepath.Dir(folder)
	}
	base := cmp.Or(p.given["activemq.base"], p.getenv("ACTIVEMQ_BASE"), installation)
	p.assumed = map[string]string{
		"activemq.base": base,
		"activemq.home": cmp.Or(p.getenv("ACTIVEMQ_HOME"), base),
		"activemq.conf": folder,
		"activemq.data": cmp.Or(p.getenv("ACTIVEMQ_DATA"), filepath.Join(base, "data")),
	}
	return p
}

func (p *placeholders) lookup(name string) (string, bool) {
	if value, ok := p.given[name]; ok {
		return value, true
	}
	fromEnvironment := cmp.Or(p.assumed[name], p.getenv(name))
	if value, ok := p.files[name]; ok && (!p.environmentFirst || fromEnvironment == "") {
		return value, true
	}
	return fromEnvironment, fromEnvironment != ""
}

func (p *placeholders) inProfile(profiles string) bool {
	active := list(cmp.Or(p.given["spring.profiles.active"], p.getenv("SPRING_PROFILES_ACTIVE"), "default"))
	return slices.ContainsFunc(list(strings.ReplaceAll(profiles, " ", ",")), func(profile string) bool {
		name, negated := strings.CutPrefix(profile, "!")
		return slices.Contains(active, name) != negated
	})
}

// Properties may refer to each other in a circle, or double at each step.
const (
	maxSubstitutions = 256
	maxValueBytes    = 1 << 20
)

// lookupExpression is the one form of Spring's expression language that is understood.
var lookupExpression = regexp.MustCompile(`#\{\s*(?:systemProperties|systemEnvironment|environment)\[\s*['"]([^'"]+)['"]\s*\]\s*\}`)

// expand fills in an attribute's placeholders. Those that have no value stay, and are named in its unknown.
func (p *placeholders) expand(a *attribute) {
	x := expansion{placeholders: p}
	written := lookupExpression.ReplaceAllString(a.value, "$${$1}")
	a.value = x.expand(written)
	a.guessed = a.guessed || x.defaulted && p.incomplete
	switch entity := unexpandedEntity.FindStringSubmatch(a.value); {
	case x.steps > maxSubstitutions:
		a.unknown = "its properties refer to each other without end"
	case len(x.missing) == 1:
		a.unknown = fmt.Sprintf("${%s} has no value; give it as -D%[1]s=VALUE", x.missing[0])
	case len(x.missing) > 1:
		a.unknown = fmt.Sprintf("${%s} have no value; give each as -DNAME=VALUE", strings.Join(x.missing, "} and ${"))
	case entity != nil:
		a.unknown = fmt.Sprintf("the entity &%s; is not expanded; write its text in its place", entity[1])
	case strings.Contains(written, "#{"), slices.ContainsFunc(p.foreignPrefixes, func(prefix string) bool { return strings.Contains(written, prefix) }):
		a.unknown = "it holds an expression that only Spring can work out; write its value in its place"
	case strings.ContainsRune(a.value, '\uFFFD'):
		a.unknown = "it is not text in the file's encoding; declare the encoding, or save the file as UTF-8"
	case isEncrypted(a.value):
		a.unknown = "it is encrypted with ENC(), which is not decrypted"
		if len(x.used) > 0 {
			a.unknown += "; give it as -D" + x.used[0] + "=VALUE"
		}
	}
}

func isEncrypted(value string) bool { return strings.HasPrefix(strings.TrimSpace(value), "ENC(") }

// expansion is the work on one value.
type expansion struct {
	*placeholders
	steps         int
	used, missing []string
	defaulted     bool
}

func (x *expansion) expand(text string) string {
	var done strings.Builder
	for {
		before, body, after, found := cutPlaceholder(text)
		if !found {
			return done.String() + text
		}
		if x.steps++; x.steps > maxSubstitutions || done.Len() > maxValueBytes {
			x.steps = maxSubstitutions + 1
			return ""
		}
		done.WriteString(before + x.valueOf(body))
		text = after
	}
}

// valueOf reads NAME or NAME:DEFAULT, in either of which there may be further placeholders.
func (x *expansion) valueOf(body string) string {
	name, fallback, hasFallback := strings.Cut(body, ":")
	if strings.Contains(name, "${") {
		name, fallback, hasFallback = strings.Cut(x.expand(body), ":")
	}
	if value, ok := x.lookup(name); ok {
		x.used = append(x.used, name)
		return x.expand(value)
	} else if hasFallback {
		x.defaulted = true
		return x.expand(fallback)
	}
	x.missing = append(x.missing, name)
	return "${" + name + "}"
}

func cutPlaceholder(text string) (before, body, after string, found bool) {
	before, rest, _ := strings.Cut(text, "${")
	depth := 0
	for i, r := range rest {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth == 0:
			return before, rest[:i], rest[i+1:], true
		case r == '}':
			depth--
		}
	}
	return "", "", "", false
}

// fillPlaceholders reads the files that the configurers name, and expands every attribute.
func (c *converter) fillPlaceholders() {
	for _, e := range c.defined {
		if class := simpleName(e.class); e.name == "property-placeholder" || e.name == "encryptable-property-placeholder" ||
			strings.HasSuffix(class, "PlaceholderConfigurer") {
			c.configurer(e)
		}
	}
	c.defineConsolePort()
	for _, root := range c.files {
		for e := range root.all() {
			for _, a := range e.attributes {
				if a.read {
					continue
				}
				// In ActiveMQ's elements #ID is a reference to a bean, and ## a plain #.
				if id, marked := strings.CutPrefix(a.value, "#"); marked && c.byID[id] != nil {
					a.unknown = "it is what the bean " + id + " makes, and ActorMQ runs no Java"
				} else if marked && strings.HasPrefix(id, "#") && !strings.HasPrefix(id, "##") {
					a.value = id
				}
				c.placeholders.expand(a)
			}
		}
	}
}

// configurer takes in the properties of one. Its last file wins over its others, and an earlier configurer over it.
func (c *converter) configurer(e *element) {
	p, values := c.placeholders, map[string]string{}
	e.carried("its properties are filled in")
	mode := e.attr("systemPropertiesModeName", "systemPropertiesMode", "system-properties-mode").value
	p.environmentFirst = strings.HasSuffix(mode, "OVERRIDE") || mode == "2" ||
		mode == "" && !strings.HasSuffix(e.class, "PropertyPlaceholderConfigurer") && !e.attr("localOverride", "local-override").flag(false)
	if prefix := e.attr("placeholderPrefix"); prefix.given() && prefix.value != "${" {
		prefix.notCarried("only ${NAME} is expanded, so the values that use this prefix are not carried")
		p.foreignPrefixes = append(p.foreignPrefixes, prefix.value)
	}
	for _, prop := range c.beansOf(e, "properties", "prop") {
		values[prop.attr("key").value] = prop.attr("value").value
	}
	unmarked := parse(e.attr("fileEncoding", "file-encoding"), javaEncoding, "an encoding", htmlindex.Get)
	for _, location := range slices.Concat(c.texts(e, "location"), c.texts(e, "locations")) {
		p.expand(location)
		resources, ok := location.text("")
		p.incomplete = p.incomplete || !ok
		for _, resource := range list(resources) {
			entries, err := c.readProperties(resource, c.folder, unmarked)
			if err != nil {
				p.incomplete = true
				c.Report.Add(location.Place, migrate.NotCarried, "properties file", err.Error()+". What needs one of its properties is listed by itself")
			}
			for _, entry := range entries {
				values[entry.key] = entry.value
			}
		}
	}
	maps.Copy(values, p.files)
	p.files = values
}
