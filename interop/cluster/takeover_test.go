//go:build interop && linux

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
)

// each runs a test for these faults, and in a full run for the others too. Each has a cluster of its own.
func each(t *testing.T, always, others []fault, test func(s *site, f fault)) {
	t.Parallel()
	if brokertest.FullRun() {
		always = append(always, others...)
	}
	for _, f := range always {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t)
			defer s.checkLogs()
			test(s, f)
		})
	}
}

// store leaves state of every kind behind. The function that it returns looks for that, through any node.
func (s *site) store(n *node) (check func(*node)) {
	t := s.t
	backend := s.backend(n)
	backend.enqueue("work", "first", "_AMQ_DUPL_ID:1")
	backend.enqueue("xa.in", "moved")
	backend.enqueue("xa.in", "left")
	output(t, java(t, "Prepared", "tcp://"+n.OpenWire, "prepare"))

	reader, meter := s.session(n, "reader").subscribe("meter", 2), s.session(n, "meter")
	meter.publish(wire.Header{ID: 1, QoS: 1, Retain: true}, "state", "retained")
	meter.publish(wire.Header{ID: 2, QoS: 2}, "meter", "received")
	meter.publish(wire.Header{ID: 3, QoS: 2}, "meter", "sent")
	received, sent := reader.expect("received"), reader.expect("sent")
	reader.send(wire.AppendAck(nil, wire.Pubrec, received.ID))
	reader.take(wire.Pubrel)
	backend.enqueue("later", "scheduled", "AMQ_SCHEDULED_DELAY:2000")

	return func(n *node) {
		meter, reader := s.session(n, "meter"), s.session(n, "reader")
		meter.publish(wire.Header{ID: 3, QoS: 2, Dup: true}, "meter", "sent")
		meter.publish(atLeastOnce, "meter", "new")
		if released, again := reader.take(wire.Pubrel), reader.expect("sent"); !meter.resumed || !reader.resumed || released.ID != received.ID || again.ID != sent.ID || !again.Dup {
			t.Errorf("resumed: %t and %t; PUBREL %d for %d; then %+v for %+v", meter.resumed, reader.resumed, released.ID, received.ID, again.Header, sent.Header)
		}
		reader.expect("new")
		meter.subscribe("state", 1).expect("retained")

		backend := s.backend(n)
		backend.enqueue("work", "a duplicate", "_AMQ_DUPL_ID:1")
		backend.enqueue("work", "second")
		s.backend(n).dequeue("work", "first", "second")
		s.backend(n).dequeue("later", "scheduled")
		backend.enqueue("xa.out", "before the commit")
		s.backend(n).dequeue("xa.in", "left")
		out := s.backend(n)
		out.dequeue("xa.out", "before the commit")
		if found := output(t, java(t, "Prepared", "tcp://"+n.OpenWire, "commit")); found != "1" {
			t.Errorf("recovery found %s prepared branches", found)
		}
		if got := out.frame(); string(got.Header("label")) != "moved" {
			t.Errorf("the commit released %s %q", got.Command, got.Header("label"))
		}
	}
}

func TestInteropAllThatIsStoredSurvivesATakeover(t *testing.T) {
	each(t, []fault{kill}, []fault{freeze, terminate, isolate, mute, deafen}, func(s *site, f fault) {
		leader, followers := s.Settle()
		check := s.store(followers[0])
		f.begin(s, leader)
		_, rest := followers.Settle()
		check(rest[0])
		s.heal()
		s.Settle()
		s.session(leader, "latecomer").subscribe("state", 1).expect("retained")
	})
}

func TestInteropAllThatIsStoredSurvivesTheDeathOfAllNodes(t *testing.T) {
	each(t, []fault{killAll}, nil, func(s *site, f fault) {
		leader, followers := s.Settle()
		check := s.store(leader)
		f.begin(s, leader)
		for _, n := range followers {
			n.Restart()
		}
		followers.Settle()
		check(followers[0])
	})
}

// TestInteropASpoiltFolderIsMendedFromTheOthers spoils each node's in turn, so that in the end all that is left has been copied.
func TestInteropASpoiltFolderIsMendedFromTheOthers(t *testing.T) {
	each(t, []fault{wipe}, []fault{flip(seeded(t), 1)}, func(s *site, f fault) {
		leader, followers := s.Settle()
		check := s.store(leader)
		for _, n := range append(followers, leader) {
			f.begin(s, n)
			s.heal()
			s.Settle()
		}
		check(leader)
	})
}

func TestInteropTheLeadersClientsDoNotNoticeAFollowersFault(t *testing.T) {
	each(t, []fault{kill}, []fault{freeze, terminate, isolate, mute, deafen, wipe}, func(s *site, f fault) {
		leader, followers := s.Settle()
		direct, relayed := s.session(leader, "direct"), s.session(followers[1], "relayed").subscribe("news", 1)
		f.begin(s, followers[0])
		direct.publish(atLeastOnce, "news", "at once")
		brokertest.Eventually(s.t, "the follower is missed", func() bool {
			return leader.View().Nodes[slices.Index(s.Cluster, followers[0])].State == "down"
		})
		direct.publish(atLeastOnce, "news", "meanwhile")
		s.heal()
		s.Settle()
		direct.publish(atLeastOnce, "news", "afterwards")
		relayed.expect("at once", "meanwhile", "afterwards")
	})
}

func TestInteropAMinorityConfirmsNothingAndSaysWhy(t *testing.T) {
	each(t, []fault{freeze}, []fault{kill, isolate, mute}, func(s *site, f fault) {
		t := s.t
		leader, followers := s.Settle()
		s.session(leader, "reader").subscribe("kept", 1).leave()
		// What has no subscriber writes nothing, but a newer leader may know of one.
		stores, storesNothing := s.session(leader, "a"), s.session(leader, "b")
		for _, n := range followers {
			f.begin(s, n)
		}
		for topic, d := range map[string]*device{"kept": stores, "unheard": storesNothing} {
			d.send(wire.AppendPublish(nil, atLeastOnce, topic, nil))
		}
		for _, d := range []*device{stores, storesNothing} {
			var p wire.Packet
			if err := d.next(p.Parse); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("want the connection closed, got %s: %v", p.Type, err)
			}
		}
		late := &device{line: dial(t, leader.MQTT)}
		late.send(wire.AppendConnect(nil, wire.Login{ClientID: "late", Clean: true}))
		why := fmt.Sprintf("there is no majority, since %s cannot reach %s, %s", s.name(leader), s.name(followers[0]), s.name(followers[1]))
		if reply := dial(t, leader.STOMP).stomp("CONNECT", "accept-version:1.2"); !strings.Contains(string(reply.Header("message")), why) {
			t.Errorf("STOMP is told %s %q", reply.Command, reply.Header("message"))
		}
		const serverUnavailable = 3
		if code, unready := late.take(wire.Connack).Code, leader.View().Unready; code != serverUnavailable || unready != why {
			t.Errorf("MQTT is told %d, and the operator %q", code, unready)
		}
		s.heal()
		s.Settle()
		s.session(leader, "a").publish(atLeastOnce, "kept", "again")
	})
}

func TestInteropAFrozenLeaderWakesAndConfirmsNothing(t *testing.T) {
	each(t, []fault{freeze}, nil, func(s *site, f fault) {
		leader, followers := s.Settle()
		stale := s.session(leader, "stale")
		f.begin(s, leader)
		followers.Settle()
		reader := s.session(followers[0], "reader").subscribe("news", 1)
		stale.send(wire.AppendPublish(nil, atLeastOnce, "news", []byte("unrouted")))
		s.heal()
		if p := new(wire.Packet); stale.next(p.Parse) == nil {
			s.t.Errorf("the old leader sent %s", p.Type)
		}
		s.session(leader, "stale").publish(atLeastOnce, "news", "routed")
		reader.expect("routed")
	})
}

// fates has a client with a will on each node, and a session that hears of them.
type fates struct {
	*site
	devices map[*node]*device
}

func (s *site) watchFates(through *node) fates {
	s.session(through, "watcher").subscribe("wills/+", 1).subscribe("$SYS/presence/+", 1).leave()
	f := fates{s, map[*node]*device{}}
	for _, n := range s.Cluster {
		will := &wire.Will{Topic: "wills/" + s.name(n), Payload: []byte(`{"event": "will"}`), QoS: 1}
		f.devices[n] = dial(s.t, n.MQTT).logIn(wire.Login{ClientID: s.name(n), Clean: true, Will: will})
	}
	return f
}

// expect wants one will and one departure for each client of these nodes, and none for the others.
func (f fates) expect(through *node, gone ...*node) {
	watcher, got, want := f.session(through, "watcher"), map[string][]string{}, map[string][]string{}
	for _, n := range f.Cluster {
		if want[f.name(n)] = []string{"connected"}; slices.Contains(gone, n) {
			want[f.name(n)] = []string{"connected", "disconnected", "will"}
		}
	}
	for count := 0; ; {
		var body struct{ Event string }
		p := watcher.take(wire.Publish)
		if err := json.Unmarshal(p.Payload, &body); err != nil {
			break // the marker
		}
		id := string(p.Topic[strings.LastIndexByte(string(p.Topic), '/')+1:])
		if want[id] == nil {
			continue
		}
		got[id] = slices.Sorted(slices.Values(append(got[id], body.Event)))
		if count++; count == len(want)+2*len(gone) {
			f.heal()
			f.Settle()
			watcher.publish(atLeastOnce, "wills/marker", "nothing more came before this")
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("got %v, want %v", got, want)
	}
}

func TestInteropOnlyALostFollowersClientsHaveTheirWillsSent(t *testing.T) {
	each(t, []fault{freeze}, []fault{kill, isolate, mute, deafen}, func(s *site, f fault) {
		leader, followers := s.Settle()
		fates := s.watchFates(leader)
		f.begin(s, followers[0])
		fates.expect(leader, followers[0])
		fates.hungUpOn(followers[0])
	})
}

func TestInteropALostLeadersClientsHaveTheirWillsSentOnce(t *testing.T) {
	each(t, []fault{mute}, []fault{kill, freeze, terminate, isolate, deafen}, func(s *site, f fault) {
		leader, followers := s.Settle()
		fates := s.watchFates(leader)
		f.begin(s, leader)
		next, _ := followers.Settle()
		fates.expect(next, s.Cluster...)
		fates.hungUpOn(s.Cluster...)
	})
}

// hungUpOn wants the clients of these nodes to learn that they are gone.
func (f fates) hungUpOn(nodes ...*node) {
	for _, n := range nodes {
		if err := f.devices[n].next(new(wire.Packet).Parse); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			f.t.Errorf("the client of %s is still connected: %v", f.name(n), err)
		}
	}
}
