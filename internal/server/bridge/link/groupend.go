package link

import (
	"bytes"
	"errors"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// groupEnd publishes what a bridge brings from another group.
type groupEnd struct {
	conn   *conn.Conn
	client *actors.Client
	origin string // the bridge's
}

// NewGroupEnd is the connector for GroupProtocol.
func NewGroupEnd(c *conn.Conn) conn.Protocol { return &groupEnd{conn: c} }

// Read implements conn.Protocol.
func (e *groupEnd) Read(data []byte) (used int, err error) {
	for !e.conn.Paused() {
		size, kind, fields := cutFrame(data[used:])
		if fields == nil {
			e.conn.Expect(size)
			break
		}
		r := pack.NewReader(bytes.Clone(fields))
		switch used += size; {
		case kind == helloFrame && e.origin == "":
			e.logIn(r.Text(), r.Text())
		case kind == messageFrame && e.client != nil:
			e.publish(r)
		case kind == forgetFrame && e.client != nil:
			e.client.ForgetSend(message.ReadDestination(r), e.origin+r.Text())
		default:
			r.Fail()
		}
		if r.Err() != nil {
			return used, errors.New("a bridge sent a malformed frame")
		}
	}
	return used, nil
}

// logIn takes over from the bridge's earlier connection, which could else still publish what has been forgotten.
func (e *groupEnd) logIn(group, name string) {
	e.origin = actors.BridgePrefix + "group://" + group + "/" + name
	login := actors.Login{ClientID: e.origin, ConnectionID: e.origin, Bridge: e.origin, StopAtRefusal: true}
	e.conn.Login("", nil, login, func(client *actors.Client, _ actors.Welcome, err error) {
		if e.client = client; err != nil {
			e.conn.Close(err)
		} else {
			e.conn.Out = appendFrame(e.conn.Out, welcomeFrame, func(b []byte) []byte { return b })
		}
	})
}

func (e *groupEnd) publish(r *pack.Reader) {
	tag, key, m := r.Uint(), r.Text(), message.Read(r)
	if r.Err() != nil {
		return
	}
	send := actors.Send{Msg: m, Done: func(err error) {
		if err == nil || RefusedForGood(err) {
			e.settle(tag, err)
		}
		if err != nil { // all that follows it is refused too, and comes again
			e.conn.Close(err)
		}
	}}
	if send.OnlyErrors = key == ""; key != "" {
		send.Origin, send.Sequence = e.origin+key, 1
	}
	e.client.Publish(send)
}

func (e *groupEnd) settle(tag uint64, refusal error) {
	var text string
	if refusal != nil {
		text = refusal.Error()
	}
	e.conn.Out = appendFrame(e.conn.Out, settledFrame, func(b []byte) []byte { return pack.Text(pack.Uint(b, tag), text) })
}

// Closing implements conn.Protocol.
func (e *groupEnd) Closing(cause error) {
	if cause != nil {
		e.conn.Out = appendFrame(e.conn.Out, errorFrame, func(b []byte) []byte { return pack.Text(b, cause.Error()) })
	}
}
