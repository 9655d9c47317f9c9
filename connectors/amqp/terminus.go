package amqp

import (
	"net/url"
	"strings"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// The capabilities by which JMS clients ask for shared subscriptions.
const (
	sharedCapability = "shared"
	globalCapability = "global"
)

// terminus is a source, a target or a coordinator (3.5.3, 3.5.4, 4.5.1). It is read from the
// client's attach, corrected to what is in effect, and written into the answer.
type terminus struct {
	descriptor amqpdata.Descriptor // 0 for none
	address    string
	kind       message.DestinationKind // as the capabilities have it; 0 if they do not say
	durability uint32
	expiry     string
	dynamic    bool

	// The rest is for a source.
	copies            bool // the distribution mode
	selector, noLocal filter
	releases          bool // the default outcome does not count as a delivery
	shared, global    bool
}

// filter is an entry of a source's filter set. Those that the broker does not know are left out of its answer.
type filter struct {
	key  string // empty if there is no such filter
	text string
}

func readTerminus(v amqpdata.Value) (t terminus, err error) {
	if v.IsNull() {
		return t, nil
	}
	t.descriptor, v = v.Describe()
	if t.descriptor != amqpdata.Source && t.descriptor != amqpdata.Target {
		return t, nil
	}
	fields := v.Fields()
	t.address, t.durability, t.expiry = fields.Text(), fields.Uint(0), fields.Text()
	fields.Skip(1)
	t.dynamic = fields.Bool()
	fields.Skip(1)
	if t.descriptor == amqpdata.Source {
		t.copies = fields.Text() == "copy"
		if err := t.readFilters(fields.Of(amqpdata.Map, amqpdata.Map)); err != nil {
			return t, err
		}
		outcome, _ := fields.Next().Describe()
		t.releases = outcome == amqpdata.Released
		fields.Skip(1)
	}
	capabilities := fields.Next()
	for _, k := range destinationKinds {
		if capabilities.Has(k.capability) {
			t.kind = k.kind
		}
	}
	t.shared, t.global = capabilities.Has(sharedCapability), capabilities.Has(globalCapability)
	return t, malformed("terminus", &fields)
}

func (t *terminus) readFilters(set amqpdata.Value) error {
	for entries := set.Items(); entries.More(); {
		key := string(entries.Next().Bytes())
		switch descriptor, v := entries.Next().Describe(); descriptor {
		case amqpdata.SelectorFilter:
			if v.Type() != amqpdata.String || key == "" {
				return fail(invalidField, "a selector filter must have a name, and hold a string")
			}
			t.selector = filter{key, string(v.Bytes())}
		case amqpdata.NoLocalFilter:
			t.noLocal = filter{key: key}
		}
	}
	return nil
}

// destination reads the address. Its prefix wins over the capabilities, and a bare name is a queue.
func (t *terminus) destination() message.Destination {
	name, _, _ := strings.Cut(t.address, optionsMark)
	return message.ParseDestination(name, max(t.kind, message.Queue))
}

// optionsMark starts ActiveMQ's options in an address. Any other "?" is part of the name.
const optionsMark = "?consumer."

// options returns those that follow the name. One that is malformed is left out.
func (t *terminus) options() (options url.Values) {
	if at := strings.Index(t.address, optionsMark); at >= 0 {
		options, _ = url.ParseQuery(t.address[at+1:])
	}
	return options
}

func (t *terminus) write(w *amqpdata.Writer) {
	if t.descriptor == 0 {
		w.Null()
		return
	}
	fields := w.Fields(t.descriptor)
	defer w.Close(fields)
	if t.descriptor == amqpdata.Coordinator {
		w.Symbols("amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn")
		return
	}
	w.OptionalString(t.address)
	w.Uint(t.durability)
	optionalSymbol(w, t.expiry)
	w.Null()
	w.Bool(t.dynamic)
	w.Null()
	if t.descriptor == amqpdata.Source {
		t.writeSourceFields(w)
	}
	w.Symbols(t.capabilities()...)
}

func (t *terminus) writeSourceFields(w *amqpdata.Writer) {
	if t.copies {
		w.Symbol("copy")
	} else {
		w.Null()
	}
	t.writeFilters(w)
	if t.releases {
		w.Close(w.Fields(amqpdata.Released))
	} else {
		failed := w.Fields(amqpdata.Modified)
		w.Bool(true)
		w.Close(failed)
	}
	w.Symbols("amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list")
}

func (t *terminus) writeFilters(w *amqpdata.Writer) {
	if t.selector.key == "" && t.noLocal.key == "" {
		w.Null()
		return
	}
	set := w.Map()
	if t.selector.key != "" {
		w.Symbol(t.selector.key)
		w.Describe(amqpdata.SelectorFilter)
		w.String(t.selector.text)
	}
	if t.noLocal.key != "" {
		w.Symbol(t.noLocal.key)
		w.Close(w.Fields(amqpdata.NoLocalFilter))
	}
	w.Close(set)
}

func (t *terminus) capabilities() (symbols []string) {
	for _, k := range destinationKinds {
		if k.kind == t.kind {
			symbols = append(symbols, k.capability)
		}
	}
	if t.shared {
		symbols = append(symbols, sharedCapability)
	}
	if t.global {
		symbols = append(symbols, globalCapability)
	}
	return symbols
}

func optionalSymbol(w *amqpdata.Writer, text string) {
	if text == "" {
		w.Null()
	} else {
		w.Symbol(text)
	}
}
