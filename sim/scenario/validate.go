package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"actormq/internal/server/config"
)

// Each part checks itself as it is read, and fills in its defaults.

// Validate implements config.Validator.
func (s *Scenario) Validate() error {
	s.Duration = cmp.Or(s.Duration, config.Duration(time.Minute))
	s.Drain = cmp.Or(s.Drain, config.Duration(2*time.Minute))
	switch {
	case len(s.Groups) == 0:
		return refuse("groups", "a scenario needs at least one group")
	case time.Duration(s.Duration) > longest:
		return refuse("duration", "it may be up to a year")
	case time.Duration(s.Drain) > longest:
		return refuse("drain", "it may be up to a year")
	}
	for i, g := range s.Groups {
		if slices.ContainsFunc(s.Groups[:i], func(other Group) bool { return other.Name == g.Name }) {
			return config.At(refuse("name", "there is already a group %q", g.Name), "groups", position(i))
		}
	}
	for i, f := range s.Faults {
		if err := s.checkFault(f); err != nil {
			return config.At(err, "faults", position(i))
		}
	}
	return config.At(s.checkSize(), "duration")
}

func (s *Scenario) checkFault(f Fault) error {
	if slices.ContainsFunc(f.At, func(at Span) bool { return at.Most >= time.Duration(s.Duration) }) {
		return refuse("at", "it is not within the duration, %s", time.Duration(s.Duration))
	}
	for _, on := range f.On {
		known := slices.ContainsFunc(s.Groups, func(g Group) bool {
			return slices.ContainsFunc(g.Classes(), func(c *Class) bool { return names(on, &g, c) })
		})
		switch {
		case f.Kind == ActorCrash && !slices.Contains(ActorKinds, on):
			return refuse("on", "%q is not one of %v", on, ActorKinds)
		case f.Kind != ActorCrash && !known:
			return refuse("on", "no device or backend is named %q", on)
		}
	}
	return nil
}

// Validate implements config.Validator.
func (f *Fault) Validate() error {
	lasts := !slices.Contains([]FaultKind{Handover, HalfOpen, Cut, ActorCrash}, f.Kind)
	slows := f.Kind == Delay || f.Kind == SlowDisk
	switch {
	case f.Kind == "":
		return errors.New(`a fault needs a "kind"`)
	case f.Every == 0 && len(f.At) == 0:
		return errors.New(`a fault needs "every" or "at", to say when`)
	case lasts && f.For.Most == 0:
		return fmt.Errorf(`the fault %s needs "for", to say how long it lasts`, f.Kind)
	case !lasts && f.For.Most > 0:
		return refuse("for", "the fault %s takes no time", f.Kind)
	case slows && f.By.Most == 0:
		return fmt.Errorf(`the fault %s needs "by", to say how much slower`, f.Kind)
	case !slows && f.By.Most > 0:
		return refuse("by", "it is only for %s and %s", Delay, SlowDisk)
	case len(f.On) > 0 && f.Kind.OfBroker() && f.Kind != ActorCrash:
		return refuse("on", "the fault %s is the whole broker's", f.Kind)
	}
	return nil
}

// Validate implements config.Validator.
func (g *Group) Validate() error {
	g.Name = cmp.Or(g.Name, config.DefaultGroup)
	if err := checkName(g.Name); err != nil {
		return err
	}
	classes := g.Classes()
	if len(classes) == 0 {
		return errors.New("a group needs devices or backends")
	}
	for i, class := range classes {
		list, index, usual := "devices", i, MQTT
		if i >= len(g.Devices) {
			list, index, usual = "backends", i-len(g.Devices), STOMP
		}
		if class.UsesQueues() {
			usual = STOMP
		}
		class.Protocol = cmp.Or(class.Protocol, usual)
		if err := checkAmong(class, classes); err != nil {
			return config.At(err, list, position(index))
		}
	}
	return nil
}

// checkAmong checks what a class says of the others in its group.
func checkAmong(class *Class, classes []*Class) error {
	named := func(name string) int { return slices.IndexFunc(classes, func(c *Class) bool { return c.Name == name }) }
	if classes[named(class.Name)] != class {
		return refuse("name", "the group already has a %q", class.Name)
	}
	for i, p := range class.Publish {
		if peer := p.Peer(); peer != "" && named(peer) < 0 {
			return config.At(refuse(p.key(), "{%s} is neither %s nor a device or backend of this group", peer, Self), "publish", position(i))
		}
	}
	for i, s := range class.Subscribe {
		var err error
		switch readers, writers := uses(classes, s.Queue, s.Forward); {
		case s.Queue != "" && readers > 1:
			err = refuse("queue", "another entry subscribes to %q; give one class a higher count instead", s.Queue)
		case s.Forward != "" && writers > 1:
			err = refuse("forward", "something else sends to %q too, so its messages could not be traced", s.Forward)
		}
		if err != nil {
			return config.At(err, "subscribe", position(i))
		}
	}
	return nil
}

// uses counts the entries that read one queue, and those that write another.
func uses(classes []*Class, read, written string) (readers, writers int) {
	for _, c := range classes {
		for _, p := range c.Publish {
			if p.Queue == written {
				writers++
			}
		}
		for _, s := range c.Subscribe {
			if s.Queue == read {
				readers++
			}
			if s.Forward == written {
				writers++
			}
		}
	}
	return readers, writers
}

// Validate implements config.Validator.
func (c *Class) Validate() error {
	const maxInFlight = 10_000
	c.Count, c.InFlight = cmp.Or(c.Count, 1), cmp.Or(c.InFlight, 16)
	c.KeepAlive = cmp.Or(c.KeepAlive, config.Duration(15*time.Second))
	c.Latency = cmp.Or(c.Latency, Span{200 * time.Microsecond, 2 * time.Millisecond})
	switch keepAlive := time.Duration(c.KeepAlive); {
	case keepAlive%time.Second != 0 || keepAlive > 12*time.Hour:
		return refuse("keep_alive", "it must be whole seconds, up to 12h")
	case keepAlive < 4*c.Latency.Most:
		return refuse("latency", "it must be under a quarter of the keep_alive, %s, or no login could finish", keepAlive)
	case c.InFlight > maxInFlight:
		return refuse("in_flight", "it may be up to %d", maxInFlight)
	case c.Protocol == MQTT && c.UsesQueues():
		return refuse("protocol", "MQTT has no queues")
	}
	for i, s := range c.Subscribe {
		for _, earlier := range c.Subscribe[:i] {
			if s.Topic != "" && earlier.Topic != "" && overlap(wild(s.Topic), wild(earlier.Topic)) {
				return config.At(refuse("topic", "it overlaps %q, and brokers differ on how many copies that gives", earlier.Topic), "subscribe", position(i))
			}
		}
	}
	return checkName(c.Name)
}

// Validate implements config.Validator.
func (p *Publish) Validate() error {
	const minSize, maxSize = 32, 16 << 20
	p.QoS, p.Burst, p.Size = cmp.Or(p.QoS, new(QoS(1))), cmp.Or(p.Burst, 1), cmp.Or(p.Size, 128)
	switch {
	case p.Every == 0 || time.Duration(p.Every) > longest:
		return errors.New(`it needs "every", to say how often: a time of up to a year`)
	case p.Size < minSize || p.Size > maxSize:
		return refuse("size", "it must be from %d bytes, which name the message, to %s", minSize, config.Size(maxSize))
	case strings.ContainsAny(p.Name(), "+#"):
		return refuse(p.key(), "a message cannot be sent to a wildcard")
	case strings.ContainsAny(strings.NewReplacer(Self, "", "{"+cmp.Or(p.Peer(), "id")+"}", "").Replace(p.Name()), "{}"):
		return refuse(p.key(), "a name may hold %s and one {CLASS}", Self)
	}
	return p.check()
}

// Validate implements config.Validator.
func (s *Subscribe) Validate() error {
	s.QoS, s.Prefetch = cmp.Or(s.QoS, new(QoS(1))), cmp.Or(s.Prefetch, 100)
	switch {
	case strings.ContainsAny(strings.ReplaceAll(s.Topic, Self, ""), "{}"):
		return refuse("topic", `a subscription may hold only %s; "+" stands for any client`, Self)
	case s.Queue == "" && (s.Order != "" || s.Transaction > 0 || s.Forward != ""):
		return errors.New(`"order", "transaction" and "forward" are for queues`)
	case s.Queue != "" && *s.QoS == 0:
		return refuse("qos", "a queue's consumers acknowledge, so it cannot be 0")
	case s.Forward != "" && s.Transaction == 0:
		return refuse("forward", `it needs "transaction"`)
	case s.Forward != "":
		if err := checkQueue(s.Forward); err != nil {
			return config.At(err, "forward")
		}
	}
	return s.check()
}

func (d Destination) key() string {
	if d.Queue != "" {
		return "queue"
	}
	return "topic"
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,31}$`)
	filter    = regexp.MustCompile(`^(([^/+#]+|\+)/)*([^/+#]+|\+|#)$`)
)

func (d Destination) check() error {
	const maxBytes = 1024
	switch {
	case (d.Topic == "") == (d.Queue == ""):
		return errors.New(`it needs either "topic" or "queue" (in YAML, quote a name that starts with "{" or "#")`)
	case d.Queue != "":
		return config.At(checkQueue(d.Queue), "queue")
	case len(d.Topic) > maxBytes || !filter.MatchString(d.Topic) || unportable(d.Topic):
		return refuse("topic", `%.80q is not a topic such as "a/b", or a filter such as "a/+/b" or "a/#"`, d.Topic)
	}
	return nil
}

func checkQueue(name string) error {
	if !filter.MatchString(name) || strings.ContainsAny(name, "+#{}") || unportable(name) {
		return fmt.Errorf(`%.80q is not a queue's name such as "orders/new", without wildcards or braces`, name)
	}
	return nil
}

// unportable reports whether brokers would read the name in different ways.
func unportable(name string) bool {
	return name[0] == '$' || name != strings.TrimSpace(name) || strings.ContainsAny(name, ",?") || strings.ContainsFunc(name, unicode.IsControl)
}

func checkName(name string) error {
	if !plainName.MatchString(name) || name == "id" {
		return refuse("name", `%.80q is not a name of up to 32 letters, digits, "-" and "_" that starts with a letter, other than "id"`, name)
	}
	return nil
}

// wild turns the levels that differ from client to client into wildcards.
func wild(topic string) string {
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		if strings.Contains(level, Self) {
			levels[i] = "+"
		}
	}
	return strings.Join(levels, "/")
}

// overlap reports whether some topic matches both filters. Either may be a plain topic.
func overlap(a, b string) bool {
	for {
		first, restA, moreA := strings.Cut(a, "/")
		second, restB, moreB := strings.Cut(b, "/")
		switch {
		case first == "#" || second == "#":
			return true
		case first != second && first != "+" && second != "+":
			return false
		case !moreA || !moreB:
			return moreA == moreB || restA+restB == "#"
		}
		a, b = restA, restB
	}
}

func position(i int) string { return strconv.Itoa(i + 1) }

func refuse(key, format string, values ...any) error {
	return config.At(fmt.Errorf(format, values...), key)
}
