package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/release"
	"actormq/internal/server/address"
)

// This file answers Jolokia's reads of ActiveMQ's broker, health, queue and topic beans.

const (
	beanDomain = "org.apache.activemq"
	noBean     = "javax.management.InstanceNotFoundException"
	maxReads   = 1000 // in one request
)

// jolokiaRead is a request, which its answer repeats.
type jolokiaRead struct {
	Type      string          `json:"type"`
	Bean      string          `json:"mbean,omitempty"`
	Attribute json.RawMessage `json:"attribute,omitempty"` // a name, or a list of them
}

// jolokiaAnswer goes with HTTP status 200 whatever its own is.
type jolokiaAnswer struct {
	Request   jolokiaRead     `json:"request"`
	Value     json.RawMessage `json:"value,omitempty"`
	ErrorType string          `json:"error_type,omitempty"`
	Error     string          `json:"error,omitempty"`
	Timestamp int64           `json:"timestamp"`
	Status    int             `json:"status"`
}

// bean is attributes by name.
type bean map[string]json.RawMessage

func jsonOf[T string | int64 | bool | []string | bean | map[string]bean](value T) json.RawMessage {
	data, _ := json.Marshal(value) // none of these types can fail
	return data
}

func jolokiaGet(r *request) error {
	// A "!" escapes the next character.
	parts := strings.Split(strings.NewReplacer("!/", "\x00", "!!", "!", `!"`, `"`).Replace(r.PathValue("path")), "/")
	parts = append(parts, "", "")
	read := jolokiaRead{Type: cmp.Or(parts[0], "version"), Bean: strings.ReplaceAll(parts[1], "\x00", "/")}
	if names := strings.Split(parts[2], ","); len(names) > 1 {
		read.Attribute = jsonOf(names)
	} else if parts[2] != "" {
		read.Attribute = jsonOf(parts[2])
	}
	return r.replyJolokia(read)
}

func jolokiaPost(r *request) error {
	data, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	var one jolokiaRead
	var many []jolokiaRead
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) && json.Unmarshal(data, &one) == nil {
		return r.replyJolokia(one)
	}
	if json.Unmarshal(data, &many) != nil || len(many) > maxReads {
		return failure(http.StatusBadRequest, "the body must be a Jolokia request, or a list of at most %d", maxReads)
	}
	answers := []jolokiaAnswer{}
	for _, read := range many {
		answer, err := r.jolokia(read)
		if err := cmp.Or(err, r.Context().Err()); err != nil {
			return err
		}
		answers = append(answers, answer)
	}
	return reply(r, http.StatusOK, answers)
}

func (r *request) replyJolokia(read jolokiaRead) error {
	answer, err := r.jolokia(read)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, answer)
}

// jolokia fails only on a node that was wrongly taken for the group's leader.
func (r *request) jolokia(read jolokiaRead) (jolokiaAnswer, error) {
	answer := jolokiaAnswer{Request: read, Timestamp: time.Now().Unix(), Status: http.StatusOK}
	fail := func(status int, kind, text string) (jolokiaAnswer, error) {
		answer.Status, answer.ErrorType, answer.Error = status, kind, kind+" : "+text
		return answer, nil
	}
	if strings.EqualFold(read.Type, "version") {
		answer.Value = jsonOf(bean{"agent": jsonOf(release.Version), "protocol": jsonOf("7.2"), "info": jsonOf(bean{"product": jsonOf("ActorMQ")})})
		return answer, nil
	} else if !strings.EqualFold(read.Type, "read") {
		return fail(http.StatusForbidden, "java.lang.SecurityException", "only reads are served; make changes through /api/v1")
	}
	var beans map[string]bean
	var leaders *jolokiaAnswer
	err := r.wherever(func() (err error) {
		beans, err = r.beans(read.Bean)
		return err
	}, func(node string) (err error) {
		leaders, err = fetch[*jolokiaAnswer](r, node, "/api/jolokia", read)
		return err
	})
	switch {
	case leaders != nil:
		return *leaders, nil
	case statusOf(err) == http.StatusMisdirectedRequest:
		return answer, err
	case statusOf(err) == http.StatusServiceUnavailable:
		return fail(http.StatusServiceUnavailable, "java.lang.IllegalStateException", err.Error())
	case err != nil:
		return fail(http.StatusNotFound, noBean, read.Bean+" ("+err.Error()+")")
	case len(beans) == 0:
		return fail(http.StatusNotFound, noBean, read.Bean)
	}
	var single string
	var names []string
	if json.Unmarshal(read.Attribute, &single) == nil && single != "" {
		names = []string{single}
	} else if len(read.Attribute) > 0 && single == "" {
		_ = json.Unmarshal(read.Attribute, &names) // anything but a list of names reads them all
	}
	pattern := strings.Contains(read.Bean, "*")
	for name, all := range beans {
		if beans[name] = all.only(names); !pattern && len(beans[name]) < len(names) {
			return fail(http.StatusNotFound, "javax.management.AttributeNotFoundException", "No such attribute: "+strings.Join(names, ","))
		}
		if answer.Value = beans[name][single]; single == "" && !pattern {
			answer.Value = jsonOf(beans[name])
		}
	}
	if pattern {
		answer.Value = jsonOf(beans)
	}
	return answer, nil
}

// only returns all attributes for no names.
func (b bean) only(names []string) bean {
	if len(names) == 0 {
		return b
	}
	some := make(bean)
	for _, name := range names {
		if b[name] != nil {
			some[name] = b[name]
		}
	}
	return some
}

// beanEscapes are those that ActiveMQ applies to a destination in a bean's name.
var beanEscapes = strings.NewReplacer(":", "_", ",", "_", "'", "_", `"`, "_", "?", "&qe;", "=", "&amp;", "*", "&ast;")

// beans returns those that a name or a pattern stands for, by name.
// The broker's name picks the group of that name, if the operator sees one.
func (r *request) beans(name string) (map[string]bean, error) {
	domain, list, _ := strings.Cut(name, ":")
	keys := make(map[string]string)
	for pair := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(pair, "=")
		keys[key] = value
	}
	if keys["brokerName"] == "*" {
		keys["brokerName"] = "localhost"
	}
	g, err := r.groupNamed(keys["brokerName"])
	if statusOf(err) == http.StatusNotFound {
		g, err = r.group()
	}
	if statusOf(err) == http.StatusNotFound || domain != beanDomain || keys["type"] != "Broker" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	broker := beanDomain + ":brokerName=" + keys["brokerName"]
	switch {
	case len(keys) == 2:
		return map[string]bean{broker + ",type=Broker": r.brokerBean(g, keys["brokerName"])}, nil
	case len(keys) == 3 && keys["service"] == "Health":
		return map[string]bean{broker + ",service=Health,type=Broker": r.healthBean(g)}, nil
	case len(keys) == 4:
		return findDestinationBeans(g, broker, keys["destinationType"], keys["destinationName"])
	}
	return nil, nil
}

// findDestinationBeans takes the name as ActiveMQ would and, if that finds none, as an address.
func findDestinationBeans(g *actors.Group, broker, kind, name string) (map[string]bean, error) {
	if beans := destinationBeans(g, broker, kind, name); len(beans) > 0 {
		return beans, nil
	}
	wanted := address.Kind(strings.ToLower(kind))
	switch a := address.Parse(name, wanted); {
	case a.Kind != wanted:
		return nil, errWrongKind(a, wanted)
	case a.Name != name:
		return destinationBeans(g, broker, kind, a.Name), nil
	default:
		return nil, a.Check()
	}
}

func destinationBeans(g *actors.Group, broker, kind, name string) map[string]bean {
	beans := make(map[string]bean)
	add := func(kind, name string, f actors.Figures, inFlight, expired int64) bean {
		b := bean{
			"Name": jsonOf(name), "QueueSize": jsonOf(f.Pending), "ConsumerCount": jsonOf(f.Consumers), "EnqueueCount": jsonOf(f.Enqueued),
			"DequeueCount": jsonOf(f.Dequeued), "InFlightCount": jsonOf(inFlight), "ExpiredCount": jsonOf(expired),
			"MemoryPercentUsage": jsonOf(int64(0)), // a backlog waits on the disk
		}
		beans[fmt.Sprintf("%s,destinationName=%s,destinationType=%s,type=Broker", broker, beanEscapes.Replace(name), kind)] = b
		return b
	}
	addQueue := func(b actors.BacklogInfo) {
		add("Queue", b.Name, b.Figures, b.InFlight, b.Expired)["Paused"] = jsonOf(b.Paused)
	}
	if b, exists := g.QueueFigures(name); exists && kind == "Queue" {
		addQueue(b)
		return beans
	}
	start, end, wild := strings.Cut(name, "*")
	search := func(text string) bool {
		text = beanEscapes.Replace(text)
		return text == name || wild && strings.HasPrefix(text, start) && strings.HasSuffix(text[len(start):], end)
	}
	if kind == "Queue" || kind == "*" {
		for b := range g.Backlogs(actors.Queues, search) {
			if b.Kind == "queue" && search(b.Name) {
				addQueue(b)
			}
		}
	}
	if kind == "Topic" || kind == "*" {
		for t := range g.Topics(search) {
			add("Topic", t.Name, t.Figures, 0, 0)
		}
	}
	return beans
}

func (r *request) brokerBean(g *actors.Group, name string) bean {
	var t actors.Totals
	g.AddTotals(&t)
	use, uptime := g.QuotaUse(), time.Since(r.server.started)
	percent := func(u actors.Use) int64 { return 100 * u.Used / max(u.Limit, 1) }
	storeLimit, storePercent := use.DiskBytes.Limit, int64(0)
	if storeLimit > 0 {
		storePercent = percent(use.DiskBytes)
	}
	if store := r.store(); store != nil {
		storeLimit, storePercent = cmp.Or(storeLimit, store.TotalBytes), max(storePercent, int64(100*store.Usage))
	}
	return bean{
		"BrokerName": jsonOf(name), "BrokerId": jsonOf(g.InstanceID()), "BrokerVersion": jsonOf(release.Version),
		"Uptime": jsonOf(Span(uptime)), "UptimeMillis": jsonOf(uptime.Milliseconds()), "Slave": jsonOf(false),
		"MemoryLimit": jsonOf(use.MemoryBytes.Limit), "MemoryPercentUsage": jsonOf(percent(use.MemoryBytes)),
		"StoreLimit": jsonOf(storeLimit), "StorePercentUsage": jsonOf(storePercent),
		"TempLimit": jsonOf(int64(0)), "TempPercentUsage": jsonOf(int64(0)), // there is no such store
		"TotalEnqueueCount": jsonOf(t.MessagesIn), "TotalDequeueCount": jsonOf(t.MessagesOut), "TotalMessageCount": jsonOf(t.Pending),
		"TotalConsumerCount": jsonOf(t.Consumers), "TotalConnectionsCount": jsonOf(t.Logins), "CurrentConnectionsCount": jsonOf(t.Connections),
	}
}

func (r *request) healthBean(g *actors.Group) bean {
	status := "Good"
	if alarms := r.server.survey([]*actors.Group{g}, nil, r.store(), time.Now()).Alarms; len(alarms) > 0 && alarms[0].Level == critical {
		status = "Getting Worried {" + alarms[0].Text + "}"
	}
	return bean{"CurrentStatus": jsonOf(status)}
}
