package openwire

import (
	"errors"
	"fmt"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/base/release"
)

const brokerName = actors.DefaultName

// Each side offers these, and the lower values hold. The misspelling is the protocol's.
const (
	inactivityOption, maxInactivity = "MaxInactivityDuration", 30 * time.Second
	firstCheckOption, maxFirstCheck = "MaxInactivityDurationInitalDelay", 10 * time.Second
	minInactivity                   = 100 * time.Millisecond
)

// idleBeforeLogin is how long a peer that has negotiated may put off its login. A JMS
// connection logs in at its first use, and a pool opens connections well before that.
const idleBeforeLogin = 15 * time.Minute

// offer leaves out the tight encoding, the cache and stack traces, which turns them off.
var offer = javadata.AppendMap(nil, message.Properties{
	{Name: "TcpNoDelayEnabled", Value: message.BoolValue(true)},
	{Name: "MaxFrameSize", Value: message.LongValue(maxFrameBytes)},
	{Name: inactivityOption, Value: message.LongValue(maxInactivity.Milliseconds())},
	{Name: firstCheckOption, Value: message.LongValue(maxFirstCheck.Milliseconds())},
	{Name: "ProviderName", Value: message.StringValue(brokerName)},
	{Name: "ProviderVersion", Value: message.StringValue(release.Version)},
}, javadata.ModifiedUTF8)

func (p *protocol) negotiate(info *codec.WireFormatInfo) error {
	if info.Version < codec.OldestVersion {
		return fmt.Errorf("OpenWire version %d is too old: the broker speaks %d to %d", info.Version, codec.OldestVersion, codec.NewestVersion)
	}
	options, err := readProperties(info.Options)
	if err != nil {
		return fmt.Errorf("WireFormatInfo: %w", err)
	}
	p.greeted, p.codec.Version = true, min(int(info.Version), codec.NewestVersion)
	p.habits = habitsOf(options)
	agreed := func(name string, ours time.Duration) time.Duration {
		theirs, _ := options.Get(name)
		return time.Duration(max(0, min(theirs.Int, ours.Milliseconds()))) * time.Millisecond
	}
	if period := agreed(inactivityOption, maxInactivity); period > 0 {
		period = max(period, minInactivity)
		p.conn.ExpectEvery(period + agreed(firstCheckOption, maxFirstCheck))
		p.conn.BeatEvery(period/3, p.beat)
	}
	p.conn.AllowLoginWithin(idleBeforeLogin)
	p.introduce(p.conn.BrokerName(brokerName))
	return nil
}

func (p *protocol) beat() { p.write(&codec.Signal{Kind: codec.TypeKeepAliveInfo}) }

func (p *protocol) introduce(id string) {
	p.write(&codec.BrokerInfo{Broker: codec.ID{Kind: codec.TypeBrokerID, Connection: id}, Name: p.conn.BrokerName(brokerName)})
}

func (p *protocol) logIn(info *codec.ConnectionInfo) {
	if p.client != nil {
		p.answer(info.Header, fmt.Errorf("%w: the connection has logged in already", actors.ErrInvalid))
		return
	}
	who := actors.Login{ClientID: info.ClientID, ConnectionID: info.Connection.Connection, Replays: info.FaultTolerant}
	p.conn.Login(info.User, []byte(info.Password), who, func(client *actors.Client, _ actors.Welcome, err error) {
		if err != nil {
			p.refuseLogin(info, err)
			return
		}
		p.login = login{
			client: client, id: info.Connection, clientID: info.ClientID, resends: info.FaultTolerant,
			sendFailed: func(err error) { p.answerOrClose(codec.Header{}, err) },
			consumers:  make(map[endpoint]*consumer), producers: make(map[endpoint]producer), transactions: make(map[int64]*actors.Tx),
		}
		// A transaction manager takes connections with one broker id for one resource. Only those of one group are.
		p.introduce(client.Group().InstanceID())
		p.answer(info.Header, nil)
	})
}

// A failover client reconnects the moment that its socket closes, and heeds no answer to a login that it repeats.
// So the socket stays open for a time: after a refusal, and after a failure that will pass.
const (
	refusalDelay = 2 * time.Second
	retryDelay   = 500 * time.Millisecond
)

func (p *protocol) refuseLogin(info *codec.ConnectionInfo, err error) {
	p.refused = true
	switch passing := errors.Is(err, actors.ErrInternal) || errors.Is(err, actors.ErrShutdown) || errors.Is(err, conn.ErrBusy); {
	case !info.FaultTolerant:
		p.answer(info.Header, err)
		p.conn.Close(err)
	case passing: // an answer would fail the application's first connect
		p.conn.CloseAfter(retryDelay, err)
	default:
		p.answer(info.Header, err)
		p.conn.CloseAfter(refusalDelay, err)
	}
}

// remove closes a connection, a session, a consumer or a producer, with all that it holds.
func (p *protocol) remove(info *codec.RemoveInfo) {
	id := info.Object
	switch id.Kind {
	case codec.TypeProducerID:
		p.removeProducer(endpointOf(id))
	case codec.TypeConsumerID:
		p.removeConsumer(endpointOf(id), info.LastDelivered)
	case codec.TypeSessionID:
		p.removeEndpoints(func(e endpoint) bool { return e.session == id.Session }, info.LastDelivered)
	case codec.TypeConnectionID:
		p.removeEndpoints(func(endpoint) bool { return true }, info.LastDelivered)
		// The answer promises that every send and acknowledgement is on disk, and that the client id is free.
		p.client.After(func() {
			p.answer(info.Header, nil)
			p.conn.Logout()
			p.conn.AllowLoginWithin(idleBeforeLogin)
			p.login = login{}
		})
		return
	}
	p.confirm(info.Header, nil)
}
