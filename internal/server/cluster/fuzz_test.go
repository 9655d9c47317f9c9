package cluster

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/pack"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/persistence/memstore"
	"actormq/supervisor"
)

// FuzzOpening holds that a header is refused, or means the same once it is written again.
func FuzzOpening(f *testing.F) {
	header := opening{7, "acme", "mqtt", conn.Peer{Address: "10.0.0.1:5", Transport: "tls", Group: "acme"}}.encode()
	f.Add(header)
	f.Add(append(header, "no certificate"...))
	f.Add(header[:5])
	f.Fuzz(func(t *testing.T, header []byte) {
		o, err := decodeOpening(header)
		if err != nil {
			return
		}
		if again, err := decodeOpening(o.encode()); err != nil || !bytes.Equal(again.encode(), o.encode()) || again.peer.Via != "" {
			t.Fatalf("%+v became %+v: %v", o, again, err)
		}
	})
}

// wire hands frames to the reader at its other end.
type wire struct {
	host *seeded.Host
	far  *link.Reader
}

func (w wire) Close(error) {}

func (w wire) Send(parts ...[]byte) bool {
	frame := bytes.Join(parts, nil)
	w.host.Go(func() { _ = (*w.far).Received(frame) }) // an answer to nonsense may be refused
	return true
}

// nesting is a host on which whoever waits runs the other tasks meanwhile.
type nesting struct{ *seeded.Host }

func (h nesting) Spawn(work func()) { h.Go(work) }

func (h nesting) Await(ready func() bool) {
	for !ready() {
		h.Run(time.Millisecond)
	}
}

type noGroups struct{}

func (noGroups) GroupChanged(*directory.Group) {}
func (noGroups) GroupDeleted(*directory.Group) {}

// pair returns two linked members that have their directory, and the reader of what the second sends on the clients' lane.
func pair(t *testing.T, h nesting) (members [2]*Member, fromSecond link.Reader) {
	names, log := [2]string{"a", "b"}, zap.NewNop()
	for i, name := range names {
		m, err := Open(h, log, Options{Node: name, Peers: map[string]string{"a": "a:1", "b": "b:1"}, Local: memstore.New(h), Random: rand.New(rand.NewPCG(1, uint64(i))), Shards: 1})
		if err != nil {
			t.Fatal(err)
		}
		broker := actors.NewBroker(actors.Options{Host: h, Store: m.Store, Log: log, Supervisor: supervisor.Start(h, log).Groups, Cluster: m.ForBroker()})
		m.Start(Parts{broker, directory.OpenReplica(h, m.Store, config.Default(), log, m.Spread), noGroups{}, func(_ string, s conn.Socket) { s.Close() }})
		members[i] = m
	}
	h.Run(time.Millisecond)
	for lane := range link.Lanes {
		var readers [2]link.Reader
		for i, m := range members {
			readers[i] = m.Linked(names[1-i], lane, wire{h.Host, &readers[1-i]})
		}
		fromSecond = readers[0]
	}
	h.Run(3 * time.Second)
	return members, fromSecond
}

// FuzzClientsLane holds that no frame stops the node that gets it.
func FuzzClientsLane(f *testing.F) {
	f.Add(pack.Uint([]byte{absorbFrame}, 1))
	f.Add(pack.Uint([]byte{absorbedFrame}, 1))
	f.Add([]byte{askPasswordsFrame})
	f.Add(pack.Text(pack.Text(pack.Text([]byte{passwordsFrame}, "default"), "ann"), make([]byte, 32)))
	f.Add(pack.Text(pack.Text([]byte{passwordsFrame}, "default"), "ann"))
	f.Add(append([]byte{'o', 2}, opening{group: 1, name: "default", protocol: "mqtt"}.encode()...))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) == 0 { // the link takes that for a sign of life
			return
		}
		h := nesting{seeded.New(1)}
		members, fromSecond := pair(t, h)
		_ = fromSecond.Received(frame) // it may be refused
		h.Run(time.Second)
		if status := members[0].Status(); !members[0].HasDirectory() || !status.AllLed() {
			t.Fatalf("%+v", status)
		}
	})
}
