// Package stomp speaks STOMP 1.0, 1.1 and 1.2 on a connection, with ActiveMQ's headers.
// It translates frames; delivery rules are in package actors.
package stomp

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/base/release"
)

var errNoCommonVersion = errors.New("no STOMP version in common")

// protocol is one STOMP connection.
type protocol struct {
	conn    *conn.Conn
	client  *actors.Client // nil until CONNECTED
	parser  parser
	version version
	names   names

	subscriptions map[string]*subscription // by the client's id
	numbered      map[uint64]*subscription
	lastNumber    uint64
	transactions  map[string]*actors.Tx

	hasClientID  bool
	leaving      bool  // nothing more is delivered
	disconnected bool  // nothing more is read
	fault        error // reported once the frames before it have been answered
	faultReceipt string
}

// New returns the protocol for a new connection.
func New(c *conn.Conn) conn.Protocol { return &protocol{conn: c} }

// Read implements conn.Protocol.
func (p *protocol) Read(data []byte) (used int, err error) {
	for p.fault == nil && !p.disconnected && !p.conn.Paused() {
		size, complete, err := p.parser.next(data[used:], p.version, p.conn.MaxFrameBytes(maxFrameBytes))
		if complete {
			err = p.handle(&p.parser.frame)
		}
		switch {
		case errors.Is(err, conn.ErrUnsettled):
			p.parser.release()
			return used, nil
		case err != nil:
			p.fault, p.faultReceipt, p.leaving = err, p.parser.frame.get("receipt"), true
		case !complete:
			p.conn.Expect(p.parser.headBytes + p.parser.bodyBytes + 1)
			return used + size, nil
		default:
			used += size
		}
	}
	switch p.parser.release(); {
	case p.disconnected:
		return len(data), nil
	case p.fault != nil && p.conn.Settled():
		return used, p.fault
	}
	return used, nil
}

func (p *protocol) handle(f *frame) (err error) {
	switch login := f.command == "CONNECT" || f.command == "STOMP"; {
	case login && p.client == nil:
		return p.connect(f)
	case login:
		return errors.New("the client is already connected")
	case p.client == nil:
		return fmt.Errorf("%s came before CONNECT", f.command)
	}
	switch f.command {
	case "SEND":
		return p.refused(actors.Sending, f, p.send(f))
	case "ACK", "NACK":
		return p.settle(f)
	case "COMMIT":
		return p.commit(f)
	case "DISCONNECT":
		return p.disconnect(f)
	case "SUBSCRIBE":
		err = p.refused(actors.Subscribing, f, p.subscribe(f))
	case "UNSUBSCRIBE":
		err = p.unsubscribe(f)
	case "BEGIN":
		err = p.begin(f)
	case "ABORT":
		err = p.abort(f)
	}
	if err == nil {
		p.confirm(f)
	}
	return err
}

// refused accounts for a frame's error, if it has one.
func (p *protocol) refused(request actors.Request, f *frame, err error) error {
	if err == nil || errors.Is(err, conn.ErrUnsettled) {
		return err
	}
	return p.client.RefusedAs(request, message.Destination{}, f.get("destination"), err)
}

func (p *protocol) connect(f *frame) (err error) {
	if offer, ok := f.lookup("accept-version"); ok {
		if p.version, ok = negotiate(offer); !ok {
			return errNoCommonVersion
		}
	}
	var clientSends, clientWants time.Duration
	if text, ok := f.lookup("heart-beat"); ok && p.version > v10 {
		if clientSends, clientWants, err = parseHeartBeat(text); err != nil {
			return err
		}
	}
	login := actors.Login{ClientID: strings.Clone(f.get("client-id")), StopAtRefusal: true}
	p.hasClientID = login.ClientID != ""
	receipt := strings.Clone(f.get("receipt"))
	p.conn.Login(strings.Clone(f.get("login")), []byte(f.get("passcode")), login, func(client *actors.Client, _ actors.Welcome, err error) {
		if err != nil {
			p.fail(err, receipt)
			return
		}
		if p.client = client; !client.Limits().AllowsKeepAlive(clientSends) {
			clientSends = client.Limits().KeepAlive
		}
		e := startFrame(p.conn.Out, v10, "CONNECTED") // never escaped
		e.header("version", versionNames[p.version])
		e.header("server", "ActorMQ/"+release.Version)
		e.number("session", int64(p.conn.ID()))
		e.header("heart-beat", fmt.Sprintf("%d,%d", clientWants.Milliseconds(), clientSends.Milliseconds()))
		p.conn.Out = e.end(nil)
		p.conn.ExpectEvery(2 * clientSends) // the specification asks for a margin
		p.conn.BeatEvery(clientWants, func() { p.conn.Out = append(p.conn.Out, '\n') })
	})
	return nil
}

// negotiate picks the highest version on offer.
func negotiate(offer string) (best version, ok bool) {
	for name := range strings.SplitSeq(offer, ",") {
		if i := slices.Index(versionNames[:], strings.TrimSpace(name)); i >= 0 {
			best, ok = max(best, version(i)), true
		}
	}
	return best, ok
}

// minHeartBeat keeps a client from having the broker spin a timer.
const minHeartBeat = 100 * time.Millisecond

func parseHeartBeat(text string) (sends, wants time.Duration, err error) {
	period := func(text string) time.Duration {
		millis, parseErr := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if parseErr != nil {
			err = errors.New("heart-beat is not two numbers of milliseconds")
		}
		if millis == 0 {
			return 0
		}
		return max(time.Duration(millis)*time.Millisecond, minHeartBeat)
	}
	first, second, _ := strings.Cut(text, ",")
	sends, wants = period(first), period(second)
	return sends, wants, err
}

func (p *protocol) disconnect(f *frame) error {
	if p.leaving = true; !p.conn.Settled() {
		return conn.ErrUnsettled
	}
	p.disconnected = true
	p.confirm(f)
	p.client.After(func() { p.conn.Close(nil) })
	return nil
}

// confirm sends the frame's receipt, if it asked for one, once all that came before is on disk.
func (p *protocol) confirm(f *frame) {
	if receipt, wanted := f.lookup("receipt"); wanted {
		receipt = strings.Clone(receipt)
		p.client.After(func() { p.writeReceipt(receipt) })
	}
}

// outcome returns the callback that answers a frame which may yet be refused.
func (p *protocol) outcome(f *frame) (done func(error), wantsReceipt bool) {
	text, wantsReceipt := f.lookup("receipt")
	receipt := strings.Clone(text)
	return func(err error) {
		if err != nil {
			p.fail(err, receipt)
		} else if wantsReceipt {
			p.writeReceipt(receipt)
		}
	}, wantsReceipt
}

func (p *protocol) writeReceipt(receipt string) {
	e := startFrame(p.conn.Out, p.version, "RECEIPT")
	e.header("receipt-id", receipt)
	p.conn.Out = e.end(nil)
}

// fail closes the connection with an ERROR that names a frame's receipt.
func (p *protocol) fail(cause error, receipt string) {
	p.fault, p.faultReceipt = cause, receipt
	p.conn.Close(cause)
}

// Closing implements conn.Protocol.
func (p *protocol) Closing(cause error) {
	switch {
	case cause == nil || errors.Is(cause, io.EOF):
	case errors.Is(cause, p.fault) && !errors.Is(cause, actors.ErrInternal): // naming a receipt would say that its frame had no effect
		p.writeError(cause, p.faultReceipt)
	default:
		p.writeError(cause, "")
	}
}

func (p *protocol) writeError(cause error, receipt string) {
	const maxBytes = 1024
	text := cause.Error()
	text = strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
	e := startFrame(p.conn.Out, p.version, "ERROR")
	e.header("message", text)
	e.optional("receipt-id", receipt)
	if errors.Is(cause, errNoCommonVersion) {
		e.header("version", strings.Join(versionNames[:], ","))
	}
	e.header("content-type", "text/plain")
	e.number("content-length", int64(len(text)))
	p.conn.Out = e.end([]byte(text))
}
