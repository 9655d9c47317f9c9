package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/base/release"
)

// This file speaks the part of Jolokia's protocol that changes nothing: read, search, list and version.

// The bounds of one request.
const (
	maxReads       = 1000
	maxAnswerBytes = 64 << 20
)

func jolokiaRoutes() (routes []route) {
	for _, path := range []string{"/api/jolokia", "/api/jolokia/{path...}"} {
		routes = append(routes, route{"GET " + path, readers, jolokiaGet}, route{"POST " + path, readers, jolokiaPost})
	}
	return routes
}

// jolokiaRequest is repeated by its answer.
type jolokiaRequest struct {
	Type      string          `json:"type"`
	Bean      string          `json:"mbean,omitempty"`
	Attribute json.RawMessage `json:"attribute,omitempty"` // a name, or a list of them
	Path      string          `json:"path,omitempty"`      // to a part of the value
	Config    object          `json:"config,omitempty"`
}

// jolokiaAnswer goes with HTTP status 200 whatever its own is.
type jolokiaAnswer struct {
	Request   jolokiaRequest  `json:"request"`
	Value     json.RawMessage `json:"value,omitempty"`
	ErrorType string          `json:"error_type,omitempty"`
	Error     string          `json:"error,omitempty"`
	Timestamp int64           `json:"timestamp"`
	Status    int             `json:"status"`
}

// javaError is a failure by the name that Jolokia's clients know it by.
type javaError struct {
	status      int
	class, text string
}

func (e javaError) Error() string { return e.class + " : " + e.text }

func errNoBean(text string) javaError {
	return javaError{http.StatusNotFound, "javax.management.InstanceNotFoundException", text}
}

func errNoAttribute(text string) error {
	return javaError{http.StatusNotFound, "javax.management.AttributeNotFoundException", text}
}

// object is a JSON object.
type object map[string]json.RawMessage

func jsonOf[T string | int64 | bool | []string | []reference | object](value T) json.RawMessage {
	data, _ := json.Marshal(value) // none of these types can fail
	return data
}

// splitPath reads steps that are parted by "/", in which a "!" escapes the next character.
func splitPath(path string) (steps []string) {
	escaped := strings.NewReplacer("!/", "\x00", "!!", "!", `!"`, `"`).Replace(path)
	for step := range strings.FieldsFuncSeq(escaped, func(r rune) bool { return r == '/' }) {
		steps = append(steps, strings.ReplaceAll(step, "\x00", "/"))
	}
	return steps
}

func jolokiaGet(r *request) error {
	steps := splitPath(cmp.Or(r.PathValue("path"), r.param("p")))
	next := func() (step string) {
		if len(steps) > 0 {
			step, steps = steps[0], steps[1:]
		}
		return step
	}
	q := jolokiaRequest{Type: cmp.Or(next(), "version")}
	if !strings.EqualFold(q.Type, "list") {
		q.Bean = next()
		if names := strings.Split(next(), ","); len(names) > 1 {
			q.Attribute = jsonOf(names)
		} else if names[0] != "" {
			q.Attribute = jsonOf(names[0])
		}
	}
	for i, step := range steps {
		steps[i] = strings.NewReplacer("!", "!!", "/", "!/").Replace(step)
	}
	q.Path = strings.Join(steps, "/")
	return r.replyJolokia(q)
}

func jolokiaPost(r *request) error {
	data, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	var one jolokiaRequest
	var many []jolokiaRequest
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) && json.Unmarshal(data, &one) == nil {
		return r.replyJolokia(one)
	}
	if json.Unmarshal(data, &many) != nil || len(many) > maxReads {
		return failure(http.StatusBadRequest, "the body must be a Jolokia request, or a list of at most %d", maxReads)
	}
	answers, size := []jolokiaAnswer{}, 0
	for _, q := range many {
		answer, err := r.jolokia(q)
		if err := cmp.Or(err, r.Context().Err()); err != nil {
			return err
		}
		if size += len(answer.Value); size > maxAnswerBytes {
			return failure(http.StatusBadRequest, "the answers would have more than %d bytes; ask for less at once", maxAnswerBytes)
		}
		answers = append(answers, answer)
	}
	return reply(r, http.StatusOK, answers)
}

func (r *request) replyJolokia(q jolokiaRequest) error {
	answer, err := r.jolokia(q)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, answer)
}

// jolokia fails only on a node that was wrongly taken for the group's leader.
func (r *request) jolokia(q jolokiaRequest) (jolokiaAnswer, error) {
	answer := jolokiaAnswer{Request: q, Timestamp: time.Now().Unix(), Status: http.StatusOK}
	err := r.wherever(func() (err error) {
		answer.Value, err = r.jolokiaValue(q)
		return err
	}, func(node string) error {
		leaders, err := fetch[jolokiaAnswer](r, node, "/api/jolokia", q)
		if err == nil {
			answer = leaders
		}
		return err
	})
	var failed javaError
	switch {
	case err == nil, statusOf(err) == http.StatusMisdirectedRequest:
		return answer, err
	case errors.As(err, &failed):
	case statusOf(err) == http.StatusServiceUnavailable:
		failed = javaError{http.StatusServiceUnavailable, "java.lang.IllegalStateException", err.Error()}
	default:
		failed = errNoBean(q.Bean + " (" + err.Error() + ")")
	}
	answer.Status, answer.ErrorType, answer.Error = failed.status, failed.class, failed.Error()
	return answer, nil
}

func (r *request) jolokiaValue(q jolokiaRequest) (json.RawMessage, error) {
	kind, path := strings.ToLower(q.Type), splitPath(q.Path)
	switch kind {
	case "version":
		info := object{"product": jsonOf("ActorMQ"), "version": jsonOf(release.Version)}
		return jsonOf(object{"agent": jsonOf(release.Version), "protocol": jsonOf("7.2"), "config": jsonOf(object{}), "info": jsonOf(info)}), nil
	case "list":
		if q.Bean = beanDomain + ":*"; len(path) > 1 {
			q.Bean = path[0] + ":" + path[1]
		}
	case "read", "search":
	default:
		const readsOnly = "only reads are served; make changes through /api/v1"
		r.denyJolokia(q, readsOnly)
		return nil, javaError{http.StatusForbidden, "java.lang.SecurityException", readsOnly}
	}
	wanted, err := parseObjectName(q.Bean)
	if err != nil {
		return nil, javaError{http.StatusBadRequest, "javax.management.MalformedObjectNameException", err.Error()}
	}
	server, err := r.beanServer(wanted)
	if err != nil {
		return nil, err
	}
	beans, pattern, err := server.find(wanted)
	switch {
	case len(beans) > maxListedBeans:
		return nil, javaError{http.StatusBadRequest, "java.lang.IllegalArgumentException", fmt.Sprintf("more than %d beans match; narrow the pattern", maxListedBeans)}
	case kind == "search": // a name that looks like a slip finds nothing, like any other
		return jsonOf(append([]string{}, slices.Sorted(maps.Keys(beans))...)), nil
	case err != nil:
		return nil, err
	case len(beans) == 0:
		return nil, errNoBean(q.Bean)
	case kind == "list":
		if len(path) > 1 && !pattern { // its keys may be in any order
			_, path[1], _ = strings.Cut(slices.Collect(maps.Keys(beans))[0], ":")
		}
		depth, _ := strconv.Atoi(r.jolokiaOption(q, "maxDepth"))
		value, err := descend(describeBeans(beans), path)
		return truncate(value, depth), err
	}
	value, err := readBeans(beans, pattern, q.Attribute, r.jolokiaOption(q, "ignoreErrors") == "true")
	if err != nil {
		return nil, err
	}
	return descend(value, path)
}

func (r *request) jolokiaOption(q jolokiaRequest, name string) string {
	return cmp.Or(strings.Trim(string(q.Config[name]), `"`), r.param(name))
}

// readBeans gives a pattern's values by bean and attribute, and one bean's by attribute, or alone if only one was named.
func readBeans(beans map[string]bean, pattern bool, attributes json.RawMessage, ignoreErrors bool) (json.RawMessage, error) {
	var single string
	var names []string
	if json.Unmarshal(attributes, &single) == nil && single != "" {
		names = []string{single}
	} else {
		_ = json.Unmarshal(attributes, &names) // anything but a list of names reads them all
	}
	all := object{}
	for name, b := range beans {
		values, missing := b.read(names)
		switch {
		case pattern && len(values) > 0:
			all[name] = jsonOf(values)
		case pattern:
		case len(missing) > 0 && (single != "" || !ignoreErrors):
			return nil, errNoAttribute("No such attribute: " + strings.Join(missing, ","))
		case single != "":
			return values[single], nil
		default:
			return jsonOf(values), nil
		}
	}
	if len(all) == 0 {
		return nil, errNoAttribute("No such attribute: " + strings.Join(names, ","))
	}
	return jsonOf(all), nil
}

// read returns all attributes for no names.
func (b bean) read(names []string) (values object, missing []string) {
	values = object{}
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(b))
	}
	for _, name := range names {
		if value := b[name]; value == nil {
			missing = append(missing, name)
		} else if values[name] == nil {
			values[name] = value()
		}
	}
	return values, missing
}

// describeBeans lists the beans' attributes with their types.
func describeBeans(beans map[string]bean) json.RawMessage {
	types := map[byte]string{'"': "java.lang.String", 't': "boolean", 'f': "boolean", '[': "[Ljavax.management.ObjectName;"}
	domain := object{}
	for name, b := range beans {
		attributes := object{}
		for key, value := range b {
			attributes[key] = jsonOf(object{"type": jsonOf(cmp.Or(types[value()[0]], "long")), "rw": jsonOf(false), "desc": jsonOf(key)})
		}
		_, keys, _ := strings.Cut(name, ":")
		domain[keys] = jsonOf(object{"attr": jsonOf(attributes), "desc": jsonOf(name)})
	}
	return jsonOf(object{beanDomain: jsonOf(domain)})
}

// descend follows a path of keys, and of positions in lists.
func descend(value json.RawMessage, path []string) (json.RawMessage, error) {
	for _, step := range path {
		var keyed object
		var listed []json.RawMessage
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &listed) == nil && i >= 0 && i < len(listed) {
			value = listed[i]
		} else if json.Unmarshal(value, &keyed) == nil && keyed[step] != nil {
			value = keyed[step]
		} else {
			return nil, errNoAttribute(fmt.Sprintf("the value has no part %.200q", step))
		}
	}
	return value, nil
}

// truncate puts 1 in place of each object that lies deeper than depth, unless that is 0.
func truncate(value json.RawMessage, depth int) json.RawMessage {
	var keyed object
	if depth <= 0 || json.Unmarshal(value, &keyed) != nil {
		return value
	}
	for key, inner := range keyed {
		if keyed[key] = truncate(inner, depth-1); depth == 1 && inner[0] == '{' {
			keyed[key] = jsonOf(int64(1))
		}
	}
	return jsonOf(keyed)
}
