package amqp_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
)

// The load: persistent messages, each confirmed to its producer and acknowledged by its consumer.
const (
	producers, consumers = 16, 4
	messageBytes         = 1024
	inFlight             = 64   // for each producer
	prefetch             = 1000 // for each consumer
	messagesPerProducer  = 12_500
)

// BenchmarkQueueAgainstSTOMP passes the same messages through one queue in each protocol by turns.
//
//	go test ./connectors/amqp -run '^$' -bench QueueAgainstSTOMP -benchtime 5x
func BenchmarkQueueAgainstSTOMP(b *testing.B) {
	broker := brokertest.Start(b)
	var overAMQP, overSTOMP time.Duration
	for b.Loop() {
		overAMQP += pass(b, func(consumes bool) peer { return amqpPeer(b, broker.AMQP, consumes) })
		overSTOMP += pass(b, func(consumes bool) peer { return stompPeer(b, broker.STOMP, consumes) })
	}
	messages := float64(b.N * producers * messagesPerProducer)
	b.ReportMetric(messages/overAMQP.Seconds(), "amqp-msgs/s")
	b.ReportMetric(messages/overSTOMP.Seconds(), "stomp-msgs/s")
	b.ReportMetric(overSTOMP.Seconds()/overAMQP.Seconds(), "amqp/stomp")
}

// peer is what differs between the protocols' load clients. Neither allocates for a message.
type peer struct {
	conn net.Conn
	in   *bufio.Reader
	// send appends message number n, and goodbye a request that the broker answers by hanging up.
	send    func(out []byte, n int) []byte
	goodbye []byte
	// read takes one frame, and says how many messages it confirmed or delivered. It appends any acknowledgement.
	read func(data, out []byte) (used, messages int, more []byte, err error)
}

// exchange waits for frames, and deals with all that have come.
func (p *peer) exchange(out []byte) (messages int, _ []byte, err error) {
	if _, err := p.in.Peek(p.in.Buffered() + 1); err != nil {
		return 0, out, err
	}
	data, _ := p.in.Peek(p.in.Buffered())
	for used, n := 1, 0; used > 0 && len(data) > 0 && err == nil; data = data[used:] {
		used, n, out, err = p.read(data, out)
		messages += n
		_, _ = p.in.Discard(used)
	}
	return messages, out, err
}

func (p *peer) produce() (err error) {
	var out []byte
	for sent, confirmed, n := 0, 0, 0; confirmed < messagesPerProducer && err == nil; confirmed += n {
		for out = out[:0]; sent < min(confirmed+inFlight, messagesPerProducer); sent++ {
			out = p.send(out, sent)
		}
		if _, err = p.conn.Write(out); err == nil {
			n, _, err = p.exchange(nil)
		}
	}
	return err
}

// consume returns once the connection has ended.
func (p *peer) consume(delivered func(int)) error {
	var out []byte
	for {
		n, acks, err := p.exchange(out[:0])
		if out = acks; err == nil {
			_, err = p.conn.Write(out)
		}
		if delivered(n); err != nil {
			return err
		}
	}
}

func pass(b *testing.B, connect func(consumes bool) peer) time.Duration {
	var peers []peer
	for i := range consumers + producers {
		p := connect(i < consumers)
		p.in = bufio.NewReaderSize(p.conn, 128<<10)
		peers = append(peers, p)
	}
	var left atomic.Int64
	left.Store(producers * messagesPerProducer)
	var running sync.WaitGroup
	ends, start := make(chan error, len(peers)+1), time.Now()
	for _, p := range peers[:consumers] {
		running.Go(func() {
			ends <- p.consume(func(n int) {
				if n > 0 && left.Add(-int64(n)) == 0 {
					ends <- nil
				}
			})
		})
	}
	for _, p := range peers[consumers:] {
		running.Go(func() { ends <- p.produce() })
	}
	for range producers + 1 {
		must(b, <-ends)
	}
	took := time.Since(start)
	for _, p := range peers {
		_, err := p.conn.Write(p.goodbye)
		must(b, err)
	}
	running.Wait()
	same(b, "messages left", left.Load(), 0)
	return took
}

func amqpPeer(b *testing.B, address string, consumes bool) peer {
	r := connectRaw(b, address, amqpHeader, amqpHeader)
	r.write(frameOf(list(amqpdata.Open, "load")), frameOf(list(amqpdata.Begin, nil, 0, wideOpen, wideOpen)))
	r.expect(amqpdata.Open)
	r.expect(amqpdata.Begin)
	if consumes {
		r.attachReceiver(0, "load")
		r.flow(wideOpen, 0, 0, prefetch, false)
	} else {
		r.attachSender(0, target("load"))
	}
	// Each of these frames has its one number in the four bytes that follow the code of a uint.
	const number = 0x7e7e7e7e
	template := func(frame []byte) func(out []byte, n int) []byte {
		at := bytes.Index(frame, []byte("\x70~~~~")) + 1
		return func(out []byte, n int) []byte {
			out = append(out, frame...)
			binary.BigEndian.PutUint32(out[len(out)-len(frame)+at:], uint32(n))
			return out
		}
	}
	var m amqpdata.Writer
	list(amqpdata.Header, true).write(&m)
	m.Describe(amqpdata.Data)
	m.Binary(make([]byte, messageBytes))
	accept := template(frameOf(list(amqpdata.Disposition, true, number, nil, true, list(amqpdata.Accepted))))
	grant := template(frameOf(list(amqpdata.Flow, 0, wideOpen, 0, wideOpen, 0, number, prefetch)))
	read := func(data, out []byte) (int, int, []byte, error) {
		if len(data) < 4 || len(data) < int(binary.BigEndian.Uint32(data)) {
			return 0, 0, out, nil
		}
		size := int(binary.BigEndian.Uint32(data))
		v, _, err := amqpdata.Parse(data[8:size])
		kind, performative := v.Describe()
		fields := performative.Items()
		fields.Skip(1)
		switch first := int(fields.Uint(0)); kind {
		case amqpdata.Transfer:
			if out = accept(out, first); (first+1)%(prefetch/4) == 0 {
				out = grant(out, first+1)
			}
			return size, 1, out, nil
		case amqpdata.Disposition:
			last := int(fields.Uint(uint32(first)))
			fields.Skip(1)
			if outcome, _ := fields.Next().Describe(); outcome == amqpdata.Accepted {
				return size, last - first + 1, out, nil
			}
		case amqpdata.Flow: // inFlight keeps a producer well within its credit
			return size, 0, out, nil
		}
		return size, 0, out, fmt.Errorf("unexpected frame %q (%w)", data[:size], err)
	}
	send := template(frameOf(list(amqpdata.Transfer, 0, number, []byte{1}, 0), m.B...))
	return peer{conn: r.conn, send: send, read: read, goodbye: frameOf(list(amqpdata.Close))}
}

func stompPeer(b *testing.B, address string, consumes bool) peer {
	conn, err := net.Dial("tcp", address)
	must(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	must(b, conn.SetDeadline(time.Now().Add(brokertest.Patience)))
	hello, replies := "CONNECT\naccept-version:1.2\nhost:load\n\n\x00", 1
	if consumes {
		hello += fmt.Sprintf("SUBSCRIBE\nid:0\ndestination:/queue/load\nack:client-individual\nactivemq.prefetchSize:%d\nreceipt:0\n\n\x00", prefetch)
		replies++
	}
	_, err = conn.Write([]byte(hello))
	must(b, err)
	for in := bufio.NewReader(conn); replies > 0; replies-- {
		_, err = in.ReadBytes(0)
		must(b, err)
	}
	payload := make([]byte, messageBytes)
	send := func(out []byte, n int) []byte {
		out = append(out, "SEND\ndestination:/queue/load\npersistent:true\n"...)
		return wire.AppendBody(wire.AppendNumber(out, "receipt", uint64(n)), payload)
	}
	read := func(data, out []byte) (int, int, []byte, error) {
		var f wire.Frame
		used, err := f.Parse(data)
		switch {
		case used == 0 || f.Command == nil:
			return used, 0, out, err
		case string(f.Command) == "MESSAGE":
			return used, 1, wire.AppendEnd(wire.AppendRaw(append(out, "ACK\n"...), "id", f.Header("ack"))), nil
		case string(f.Command) == "RECEIPT":
			return used, 1, out, nil
		}
		return used, 0, out, fmt.Errorf("unexpected frame %q", data[:used])
	}
	return peer{conn: conn, send: send, read: read, goodbye: []byte("DISCONNECT\n\n\x00")}
}
