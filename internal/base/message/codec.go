package message

import "actormq/internal/base/pack"

// formatVersion starts every stored message.
const formatVersion = 1

// Append appends the message in its stored form.
func (m *Message) Append(b []byte) []byte {
	b = append(b, formatVersion, pack.Flags(m.Persistent, m.Retain, m.FromMQTT, m.Headers != nil, m.Head().Copy != 0, m.QueuesFed, m.Head().Sender.Client != ""),
		m.QoS, m.Priority, byte(m.Kind), byte(m.Encoding))
	b = m.To.Append(m.ID.Pack(b))
	b = pack.Int(pack.Int(b, m.Timestamp), m.Expires)
	if h := m.Headers; h != nil {
		for _, text := range h.texts() {
			b = pack.Text(b, *text)
		}
		b = pack.Int(h.Original.Append(h.ReplyTo.Append(b)), int64(h.GroupSequence))
		b = pack.Text(h.Properties.append(b), h.Native)
		if h.Copy != 0 {
			b = pack.Uint(b, h.Copy)
		}
		if h.Sender.Client != "" {
			b = pack.Text(pack.Text(b, h.Sender.Client), h.Sender.User)
		}
	}
	return pack.Text(b, m.Body)
}

// Read reads what Append wrote; r.Err says whether it could. The body points into r's bytes.
func Read(r *pack.Reader) *Message {
	if r.Byte() != formatVersion {
		r.Fail()
	}
	m := new(Message)
	var hasHeaders, isCopy, hasSender bool
	r.Flags(&m.Persistent, &m.Retain, &m.FromMQTT, &hasHeaders, &isCopy, &m.QueuesFed, &hasSender)
	m.QoS, m.Priority, m.Kind, m.Encoding = r.Byte(), r.Byte(), BodyKind(r.Byte()), Encoding(r.Byte())
	m.ID, m.To = ReadID(r), ReadDestination(r)
	m.Timestamp, m.Expires = r.Int(), r.Int()
	if hasHeaders {
		h := m.Edit()
		for _, text := range h.texts() {
			*text = r.Text()
		}
		h.ReplyTo, h.Original, h.GroupSequence = ReadDestination(r), ReadDestination(r), int32(r.Int())
		h.Properties, h.Native = readProperties(r, 0), r.Bytes()
		if isCopy {
			h.Copy = r.Uint()
		}
		if hasSender {
			h.Sender = Sender{r.Text(), r.Text()}
		}
	}
	m.Body = r.Bytes()
	return m
}

func (h *Headers) texts() [6]*string {
	return [...]*string{&h.SenderID, &h.CorrelationID, &h.Type, &h.ContentType, &h.UserID, &h.GroupID}
}

// Pack appends the id in its stored form.
func (id ID) Pack(b []byte) []byte {
	return pack.Uint(pack.Uint(pack.Uint(b, id.Run), id.Producer), id.Sequence)
}

// ReadID reads what ID.Pack wrote.
func ReadID(r *pack.Reader) ID { return ID{r.Uint(), r.Uint(), r.Uint()} }

// Append appends the destination in its stored form.
func (d Destination) Append(b []byte) []byte { return pack.Text(append(b, byte(d.Kind)), d.Name) }

// ReadDestination reads what Destination.Append wrote.
func ReadDestination(r *pack.Reader) Destination {
	kind := DestinationKind(r.Byte())
	if kind > TempTopic {
		r.Fail()
		return Destination{}
	}
	return Destination{kind, r.Text()}
}

func (p Properties) append(b []byte) []byte {
	b = pack.Uint(b, uint64(len(p)))
	for i := range p {
		value := &p[i].Value
		b = append(pack.Text(b, p[i].Name), byte(value.Kind))
		switch value.Kind {
		case String, Bytes:
			b = pack.Text(b, value.Text)
		case List, Map:
			b = value.Items.append(b)
		default:
			b = pack.Int(b, value.Int)
		}
	}
	return b
}

func readProperties(r *pack.Reader, depth int) (p Properties) {
	if depth > 2*MaxNesting { // with room to spare: what a connector let in must always read back
		r.Fail()
	}
	for count := r.Count(); count > 0 && r.Err() == nil; count-- {
		name, value := r.Text(), Value{Kind: ValueKind(r.Byte())}
		switch value.Kind {
		case String, Bytes:
			value.Text = r.Text()
		case List, Map:
			value.Items = readProperties(r, depth+1)
		default:
			value.Int = r.Int()
		}
		p = append(p, Property{name, value})
	}
	return p
}
