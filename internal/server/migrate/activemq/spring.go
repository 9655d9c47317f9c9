package activemq

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// This file reads the Spring side of the files: imports, references, and the two ways to write a bean.

const maxFiles = 256

// load reads a file and those that it imports.
func (c *converter) load(file string) error {
	if slices.ContainsFunc(c.files, func(root *element) bool { return absolute(root.File) == absolute(file) }) {
		return nil
	} else if len(c.files) == maxFiles {
		return fmt.Errorf("more than %d files are imported", maxFiles)
	}
	root, err := readXML(file)
	if err != nil {
		return err
	}
	normalize(root)
	if root.name == "blueprint" { // Karaf's form of the same
		root.name = "beans"
	} else if root.name != "beans" {
		root = &element{Place: root.Place, name: "beans", children: []*element{root}}
	}
	c.files = append(c.files, root)
	c.define(root)
	return nil
}

// define notes what stands in a <beans>.
func (c *converter) define(beans *element) {
	if profiles := beans.attr("profile"); profiles.given() && !c.placeholders.inProfile(profiles.value) {
		beans.opened = false
		beans.notCarried("its profile is not active. If it is in ActiveMQ, give -Dspring.profiles.active=%s", profiles.value)
		return
	}
	for _, e := range beans.children {
		switch e.name {
		case "beans":
			c.define(e)
		case "import":
			c.follow(e)
		default:
			c.defined = append(c.defined, e)
			for _, id := range []string{e.peek("id").value, e.peek("name").value} {
				if id != "" {
					c.byID[id] = e
				}
			}
		}
	}
}

func (c *converter) follow(imported *element) {
	resource := imported.attr("resource")
	c.placeholders.expand(resource)
	path, ok := resource.text("")
	if !ok {
		imported.notCarried("the file is not read, so nothing in it is carried")
		c.unreadImports = append(c.unreadImports, imported)
		return
	}
	file, err := c.locate(path, filepath.Dir(imported.File))
	if err == nil {
		err = c.load(file)
	}
	if err != nil {
		imported.notCarried("%v. Nothing in it is carried", err)
		c.unreadImports = append(c.unreadImports, imported)
	} else {
		imported.carried("read from %s", file)
	}
}

// shortNames are the elements of those classes of ActiveMQ's that are not named after them.
var shortNames = map[string]string{
	"BrokerService": "broker", "ActiveMQQueue": "queue", "ActiveMQTopic": "topic", "DefaultAuthorizationMap": "authorizationMap",
	"KahaDBPersistenceAdapter": "kahaDB", "MultiKahaDBPersistenceAdapter": "mKahaDB", "SpringSslContext": "sslContext",
	"DiscardingDeadLetterStrategy": "discarding", "SubQueueSelectorCacheBrokerPlugin": "virtualSelectorCacheBrokerPlugin",
	"JDBCPersistenceAdapter": "jdbcPersistenceAdapter",
}

// normalize rewrites <bean class> and <property name> in ActiveMQ's own short form, so that the rest knows only that.
func normalize(e *element) {
	if class := e.peek("class"); e.name == "bean" && class.given() {
		class.read, e.class = true, class.value
	}
	if strings.HasPrefix(e.class, "org.apache.activemq.") && !isJetty(e) {
		simple := strings.TrimPrefix(simpleName(e.class), "XBean")
		e.name, e.class = cmp.Or(shortNames[simple], lowerFirst(simple)), ""
	}
	children := e.children
	e.children = nil
	for _, child := range children {
		normalize(child)
		if a := child.asProperty(); a != nil {
			e.attributes = append(e.attributes, a)
		} else {
			e.children = append(e.children, child)
		}
	}
}

// asProperty gives a <property> its name. It returns an attribute to replace an element that only holds text.
func (e *element) asProperty() *attribute {
	if e.name == "property" || e.name == "constructor-arg" {
		name, value, ref := e.peek("name"), e.peek("value"), e.peek("ref")
		if name.given() {
			e.name = lowerFirst(name.value)
		}
		e.attributes = nil
		switch {
		case value.given():
			return &attribute{Place: value.Place, name: e.name, value: value.value}
		case ref.given():
			e.children = append(e.children, reference(ref, ref.value))
		case len(e.children) == 1 && e.children[0].name == "value":
			return &attribute{Place: e.children[0].Place, name: e.name, value: e.children[0].peek("value").value}
		}
		return nil
	}
	if len(e.text) == 0 || len(e.children) > 0 {
		return nil
	}
	a := &attribute{Place: e.Place, name: e.name, value: string(e.text)}
	if e.name != "value" && e.name != "prop" && len(e.attributes) == 0 {
		return a
	}
	a.name, e.attributes = "value", append(e.attributes, a)
	return nil
}

func lowerFirst(name string) string {
	if name == "" || name[0] < 'A' || name[0] > 'Z' {
		return name
	}
	return strings.ToLower(name[:1]) + name[1:]
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func reference(from *attribute, id string) *element {
	return &element{Place: from.Place, name: "ref", attributes: []*attribute{{Place: from.Place, name: "bean", value: id}}}
}

// beans returns what a property holds, through lists and references. A reference to nothing is returned itself.
func (c *converter) beans(e *element, property string) (beans []*element) {
	if a := e.attr(property, property+"-ref"); a.given() {
		e.attributes = slices.DeleteFunc(e.attributes, func(other *attribute) bool { return other == a })
		holder := &element{Place: a.Place, name: property, children: []*element{reference(a, strings.TrimPrefix(a.value, "#"))}}
		e.children = append(e.children, holder)
	}
	for _, holder := range e.children {
		if holder.name == property {
			beans = c.unpack(beans, holder, map[*element]bool{})
		}
	}
	return beans
}

func (c *converter) unpack(beans []*element, holder *element, seen map[*element]bool) []*element {
	holder.opened, seen[holder] = true, true
	for _, e := range holder.children {
		if target := c.referent(e); target != nil {
			e.carried("it stands for the bean at %s", target.Place)
			e = target
		}
		switch {
		case e.name == "description":
		case e.name != "list" && e.name != "set" && e.name != "array" && e.name != "props":
			beans = append(beans, e)
		case !seen[e]:
			beans = c.unpack(beans, e, seen)
		}
	}
	return beans
}

// referent returns the bean that a <ref> names, or nil.
func (c *converter) referent(e *element) *element {
	if e.name != "ref" {
		return nil
	}
	return c.byID[e.peek("bean", "local").value]
}

// beansOf returns those of a property's beans that are of one kind. The others are left for the report.
func (c *converter) beansOf(e *element, property, kind string) []*element {
	return slices.DeleteFunc(c.beans(e, property), func(bean *element) bool { return bean.name != kind })
}

// texts returns the values of a property that holds one text or a list of them.
func (c *converter) texts(e *element, property string) (values []*attribute) {
	if a := e.attr(property); a.given() {
		return []*attribute{a}
	}
	for _, value := range c.beansOf(e, property, "value") {
		values = append(values, value.attr("value"))
	}
	return values
}
