// Package openwire serves OpenWire, the protocol of ActiveMQ's JMS clients.
//
// JMS sessions leave no trace here: consumers and transactions have ids of their own,
// and rollback and recover redeliver inside the client.
package openwire

import (
	"errors"
	"fmt"
	"io"
	"math"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// maxFrameBytes leaves room for the headers around the largest message.
const maxFrameBytes = message.MaxBytes + 1<<20

// protocol is one connection.
type protocol struct {
	conn    *conn.Conn
	codec   codec.Codec
	greeted bool // the peer's WireFormatInfo has come
	refused bool // its login, so nothing more is read or said
	habits

	// Every dispatch takes the next number as its BrokerSequence. They start from the
	// clock, so those of a client's earlier connections are below firstSequence.
	firstSequence, lastSequence int64
	export                      exporter

	login
}

// login is what lasts from a ConnectionInfo to its RemoveInfo.
type login struct {
	client       *actors.Client
	id           codec.ID
	clientID     string
	resends      bool // the client may send a message again after reconnecting
	consumers    map[endpoint]*consumer
	watchers     []*watcher
	newWatcher   *watcher // the one being told of what exists
	producers    map[endpoint]producer
	transactions map[int64]*actors.Tx
	sendFailed   func(error)
	// acksIndividually says that one of its sessions has shown itself to be INDIVIDUAL_ACKNOWLEDGE.
	acksIndividually bool
}

// endpoint names a consumer or a producer within its connection.
type endpoint struct{ session, value int64 }

func endpointOf(id codec.ID) endpoint { return endpoint{id.Session, id.Value} }

// New starts the protocol on a new connection.
func New(c *conn.Conn) conn.Protocol {
	start := c.Now().UnixNano()
	p := &protocol{conn: c, codec: codec.Codec{Version: codec.NewestVersion, AppendContent: c.AppendBody}, firstSequence: start + 1, lastSequence: start}
	p.write(&codec.WireFormatInfo{Version: codec.NewestVersion, Options: offer})
	return p
}

// Read implements conn.Protocol.
func (p *protocol) Read(data []byte) (used int, err error) {
	if p.refused {
		return len(data), nil
	}
	defer p.codec.Release()
	for !p.conn.Paused() {
		size, err := codec.FrameSize(data[used:], p.conn.MaxFrameBytes(maxFrameBytes))
		if err != nil {
			return used, p.misfit(data[used:], err)
		}
		if size == 0 || size > len(data)-used {
			p.conn.Expect(size)
			return used, nil
		}
		command, err := p.codec.Decode(data[used : used+size])
		if err != nil {
			return used, err
		}
		if changesSubscriptions(command) && !p.conn.Settled() {
			break
		}
		used += size
		if err := p.handle(command); err != nil {
			return used, err
		}
	}
	return used, nil
}

// largestFrameBytes is the most that a client can state.
const largestFrameBytes = math.MaxInt32 - 4

// misfit says what to do about a frame of a wrong size. Of a message that is too large, enough is awaited to refuse it.
func (p *protocol) misfit(start []byte, err error) error {
	switch size, _ := codec.FrameSize(start, largestFrameBytes); {
	case size == 0 || p.client == nil || !codec.StartsMessage(start):
		return err
	case len(start) < codec.StartBytes:
		return nil
	}
	return fmt.Errorf("%w: %w", conn.ErrTooLarge, errLargeMessage)
}

// changesSubscriptions reports whether a command has to wait for the sends before it.
func changesSubscriptions(command codec.Command) bool {
	switch c := command.(type) {
	case *codec.ConsumerInfo, *codec.RemoveSubscriptionInfo, *codec.DestinationInfo:
		return true
	case *codec.RemoveInfo:
		return c.Object.Kind == codec.TypeConsumerID
	}
	return false
}

// handle returns only an error that ends the connection. A refusal goes to the client.
func (p *protocol) handle(command codec.Command) error {
	if info, ok := command.(*codec.WireFormatInfo); ok == p.greeted {
		return errors.New("WireFormatInfo must come first, and once")
	} else if ok {
		return p.negotiate(info)
	}
	switch c := command.(type) {
	case *codec.Signal:
		p.signal(c)
	case *codec.ConnectionInfo:
		p.logIn(c)
	case *codec.Response: // a failover client replays its placeholders for the answers that it awaits
	case *codec.BrokerInfo:
		return codec.ErrNetwork
	default:
		if p.client == nil {
			return fmt.Errorf("a command of type %d came before ConnectionInfo", command.Type())
		}
		return p.serve(command)
	}
	return nil
}

// serve handles a command of a client that has logged in.
func (p *protocol) serve(command codec.Command) error {
	request := *command.Head()
	switch c := command.(type) {
	case *codec.Message:
		p.send(c)
	case *codec.TransactionInfo:
		p.transact(c)
	case *codec.RemoveInfo:
		p.remove(c)
	case *codec.MessageAck:
		p.confirm(request, p.acknowledge(c))
	case *codec.MessagePull:
		p.pull(c)
		p.confirm(request, nil)
	case *codec.SessionInfo:
		p.confirm(request, nil)
	case *codec.ProducerInfo:
		p.confirm(request, p.client.Refused(actors.Sending, c.To, p.addProducer(c)))
	case *codec.ConsumerInfo:
		p.confirm(request, p.client.Refused(actors.Subscribing, c.From, p.addConsumer(c)))
	case *codec.ConsumerControl:
		if target := p.consumers[endpointOf(c.Consumer)]; target != nil {
			target.setPrefetch(c.Prefetch)
		}
		p.confirm(request, nil)
	case *codec.RemoveSubscriptionInfo:
		p.confirm(request, p.unsubscribe(c))
	case *codec.DestinationInfo:
		p.confirm(request, p.changeDestination(c))
	default:
		return fmt.Errorf("only a broker sends commands of type %d", command.Type())
	}
	return nil
}

func (p *protocol) signal(s *codec.Signal) {
	switch s.Kind {
	case codec.TypeKeepAliveInfo:
		if s.ResponseRequired {
			p.beat()
		}
	case codec.TypeShutdownInfo:
		p.answer(s.Header, nil)
		p.conn.Close(nil)
	default:
		p.answer(s.Header, nil)
	}
}

func (p *protocol) write(command codec.Command) { p.conn.Out = p.codec.Append(p.conn.Out, command) }

// answer replies now. The failure of a command that nobody waits for goes to the client's ExceptionListener.
func (p *protocol) answer(request codec.Header, err error) {
	switch {
	case err != nil && request.ResponseRequired:
		p.write(&codec.Response{Kind: codec.TypeExceptionResponse, CorrelationID: request.CommandID, Exception: p.exceptionFor(err)})
	case err != nil:
		p.report(err)
	case request.ResponseRequired:
		p.write(&codec.Response{Kind: codec.TypeResponse, CorrelationID: request.CommandID})
	}
}

// answerOrClose gives no answer after a failure of the broker's own. Nobody knows then whether
// the request took effect, and a failover client makes it again on its next connection.
func (p *protocol) answerOrClose(request codec.Header, err error) {
	if errors.Is(err, actors.ErrInternal) {
		p.conn.Close(err)
	} else {
		p.answer(request, err)
	}
}

// confirm is answer, once the acknowledgements and subscriptions so far are on disk. It does not wait
// for sends: one session's producer, held at a limit, must not stop the consumer that would make room.
func (p *protocol) confirm(request codec.Header, err error) {
	if err != nil {
		p.answerOrClose(request, err)
	} else if request.ResponseRequired {
		p.client.AfterAcks(func() { p.answer(request, nil) })
	}
}

func (p *protocol) report(err error) {
	p.write(&codec.ConnectionError{Exception: p.exceptionFor(err), Connection: p.id})
}

// Closing implements conn.Protocol. Where a failover client should just reconnect, it is told nothing.
func (p *protocol) Closing(cause error) {
	for _, c := range p.consumers {
		c.endPull()
	}
	routine := cause == nil || errors.Is(cause, io.EOF) || errors.Is(cause, actors.ErrShutdown) || errors.Is(cause, actors.ErrTakenOver) ||
		p.resends && errors.Is(cause, actors.ErrInternal)
	if !routine && !p.refused {
		p.report(cause)
	}
}
