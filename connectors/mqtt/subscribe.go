package mqtt

import (
	"errors"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/connectors/conn"
)

// request is a SUBSCRIBE or an UNSUBSCRIBE.
type request struct {
	id      uint16
	entries []entry
}

type entry struct {
	text     string // as the client wrote it
	filter   actors.Filter
	retained actors.Retained
	err      error // MQTT 5 refuses an invalid filter alone
}

// readRequest checks a whole request, so that none of a bad one takes effect.
func (p *protocol) readRequest(f frame) (request, error) {
	if !p.conn.Settled() {
		return request{}, conn.ErrUnsettled
	}
	id, wanted, err := decodeFilters(f, p.level)
	if err != nil {
		return request{}, err
	}
	entries := make([]entry, len(wanted))
	for i, s := range wanted {
		pattern, share, err := parseFilter(s.Filter)
		switch {
		case err != nil && p.level != v5 && f.kind() == packets.Subscribe:
			return request{}, p.client.RefusedAs(actors.Subscribing, pattern, s.Filter, err)
		case err != nil && p.level != v5:
			return request{}, err
		case share != "" && s.NoLocal:
			return request{}, protocolError("a shared subscription cannot be no-local")
		}
		entries[i] = entry{s.Filter, actors.Filter{
			To: pattern, Share: share, MQTT: true, QoS: s.Qos, NoLocal: s.NoLocal || p.bridge && share == "",
			RetainAsPublished: s.RetainAsPublished || p.bridge, ID: uint32(s.Identifier),
		}, actors.Retained(s.RetainHandling), err}
	}
	return request{id, entries}, p.openConsumer()
}

func (p *protocol) subscribe(f frame) error {
	r, err := p.readRequest(f)
	if err != nil {
		return err
	}
	codes := make([]byte, len(r.entries))
	var refused error
	for i, e := range r.entries {
		if e.err == nil {
			e.err = p.out.consumer.Add(e.filter, e.retained)
		}
		if errors.Is(e.err, actors.ErrInternal) { // a client does not ask again for what is refused
			return e.err
		}
		if codes[i] = e.filter.QoS; e.err != nil {
			codes[i], refused = p.filterCode(e.err), p.client.RefusedAs(actors.Subscribing, e.filter.To, e.text, e.err)
		}
	}
	p.out.subscribing++
	p.client.AfterAcks(func() {
		p.write((*packets.Packet).SubackEncode, &packets.Packet{
			FixedHeader: packets.FixedHeader{Type: packets.Suback}, PacketID: r.id, ReasonCodes: codes, Properties: explanation(refused),
		})
		p.out.subscribing--
		p.out.consumer.Resume()
	})
	return nil
}

// filterCode is what a SUBACK or an UNSUBACK says of a refused filter.
func (p *protocol) filterCode(err error) byte {
	code, _ := reasonFor(err)
	switch {
	case p.level != v5:
	case errors.Is(err, actors.ErrBadName):
		return packets.ErrTopicFilterInvalid.Code
	case code == packets.ErrTopicFilterInvalid.Code, code == packets.ErrNotAuthorized.Code, code == packets.ErrQuotaExceeded.Code:
		return code
	}
	return packets.ErrUnspecifiedError.Code
}

func (p *protocol) unsubscribe(f frame) error {
	r, err := p.readRequest(f)
	if err != nil {
		return err
	}
	codes := make([]byte, len(r.entries))
	for i, e := range r.entries {
		if e.err != nil {
			codes[i] = p.filterCode(e.err)
		} else if !p.out.consumer.Remove(e.filter) {
			codes[i] = packets.CodeNoSubscriptionExisted.Code
		}
	}
	p.client.AfterAcks(func() {
		p.write((*packets.Packet).UnsubackEncode, &packets.Packet{
			FixedHeader: packets.FixedHeader{Type: packets.Unsuback}, PacketID: r.id, ReasonCodes: codes,
		})
	})
	return nil
}
