package amqpdata

import (
	"errors"
	"iter"
)

// Sections are the parts of a message (section 3.2). The values have lost their descriptors.
type Sections struct {
	Header, Annotations, Properties, ApplicationProperties, Footer Value
	// Bare is what no intermediary may change: the properties, the application properties and the body.
	Bare []byte
	// Body is the end of Bare: its sections are all of the kind BodyKind, which is 0 if there are none.
	Body     []byte
	BodyKind Descriptor
}

// sectionTypes is what each section holds, from Header on. An AMQPValue may hold anything.
var sectionTypes = [...]Type{List, Map, Map, List, Map, Binary, List, Null, Map}

// ReadSections checks a message, or a bare message, and finds its parts.
func ReadSections(b []byte) (s Sections, err error) {
	var last Descriptor
	var bareStart, bodyStart, bareEnd int
	for rest := b; len(rest) > 0; {
		var section Value
		if section, rest, err = Parse(rest); err != nil {
			return Sections{}, err
		}
		kind, v := section.Describe()
		if err := checkSection(kind, last, v); err != nil {
			return Sections{}, err
		}
		s.set(kind, v)
		end := len(b) - len(rest)
		if kind < Properties {
			bareStart = end
		}
		if kind < Data {
			bodyStart = end
		}
		if last = kind; kind < Footer {
			bareEnd = end
		}
	}
	s.Bare, s.Body = b[bareStart:bareEnd], b[bodyStart:bareEnd]
	return s, nil
}

func checkSection(kind, last Descriptor, v Value) error {
	switch repeats := kind == last && (kind == Data || kind == Sequence); {
	case kind < Header || kind > Footer:
		return errors.New("the message holds something that is not a section")
	case !repeats && (kind <= last || last >= Data && kind != Footer):
		return errors.New("the message's sections are repeated or out of order")
	case kind != AMQPValue && !v.IsNull() && v.kind != sectionTypes[kind-Header]:
		return errors.New("a section of the message has the wrong type")
	}
	return nil
}

func (s *Sections) set(kind Descriptor, v Value) {
	switch kind {
	case Header:
		s.Header = v
	case MessageAnnotations:
		s.Annotations = v
	case Properties:
		s.Properties = v
	case ApplicationProperties:
		s.ApplicationProperties = v
	case Data, Sequence, AMQPValue:
		s.BodyKind = kind
	case Footer:
		s.Footer = v
	}
}

// BodyValues yields what each section of the body holds.
func (s *Sections) BodyValues() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := s.Body; len(rest) > 0; {
			var section Value
			section, rest, _ = cut(rest, 0)
			if _, v := section.Describe(); !yield(v) {
				return
			}
		}
	}
}

// FirstBodyValue returns what the first section of the body holds, or null.
func (s *Sections) FirstBodyValue() Value {
	section, _, _ := cut(s.Body, 0)
	_, v := section.Describe()
	return v
}
