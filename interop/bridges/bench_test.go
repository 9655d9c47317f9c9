//go:build interop

package bridges

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/peertest"
)

// side is a broker at one end of a bridge.
type side struct {
	process
	address string
	stop    func() // so that it keeps its sessions
}

type process interface {
	remote
	Signal(os.Signal)
}

func actorMQ(b *testing.B, flags ...string) side {
	broker := brokertest.Start(b, flags...)
	return side{broker, broker.MQTT, func() { broker.Stop() }}
}

// tunedMosquitto has the window that our bridge has by default, in place of its 20.
func tunedMosquitto(b *testing.B, more string) side {
	address := brokertest.ReserveAddress(b)
	peer := peertest.Mosquitto(b, address, "allow_anonymous true\nmax_queued_messages 0\nmax_inflight_messages 256\nset_tcp_nodelay true\n"+
		"log_type error\nlistener "+peertest.Port(address)+" 127.0.0.1\n"+more)
	return side{peer, address, peer.Stop}
}

// BenchmarkAgainstMosquittosBridge drains a backlog of QoS 1 messages over our bridge and over Mosquitto's, in turns, to each kind of remote broker.
func BenchmarkAgainstMosquittosBridge(b *testing.B) {
	remotes := map[string]func(*testing.B) side{
		"to-actormq": func(b *testing.B) side { return actorMQ(b) },
		"to-mosquitto": func(b *testing.B) side {
			return tunedMosquitto(b, "persistence true\npersistence_location "+b.TempDir()+"/")
		},
	}
	for _, name := range []string{"to-actormq", "to-mosquitto"} {
		b.Run(name, func(b *testing.B) {
			var ours, theirs []float64
			for b.Loop() {
				far := remotes[name](b)
				ours = append(ours, drainRate(b, far, actorMQ(b, brokertest.Config(b, fmt.Sprintf(
					`bridges: [{name: b, url: "mqtt://%s", mqtt_version: "3.1.1", out: ["mqtt://up/#"], %s}]`, far.address, quick)))))
				far = remotes[name](b)
				theirs = append(theirs, drainRate(b, far, tunedMosquitto(b, "connection b\nrestart_timeout 1\nnotifications false\ntopic up/# out 1\naddress "+far.address)))
			}
			ratio := median(ours) / median(theirs)
			b.ReportMetric(median(ours), "ours/s")
			b.ReportMetric(median(theirs), "mosquitto/s")
			if b.ReportMetric(ratio, "ratio"); ratio < 1 {
				b.Errorf("the bridge carries %.0f messages a second, and Mosquitto's %.0f: a ratio of %.2f", median(ours), median(theirs), ratio)
			}
		})
	}
}

// drainRate builds the backlog while the remote broker is down, and a subscriber there takes only its two ends. So no client sets the pace.
func drainRate(b *testing.B, far, near side) float64 {
	const count = 50_000 // Mosquitto gives each that it queues a packet id
	defer far.Kill()
	defer near.Kill()
	here, watcher := peertest.Login{URL: "tcp://" + near.address}, peertest.Login{URL: "tcp://" + far.address, Session: "watcher"}
	ends := watcher.Connect(b).Subscribe("up/end")
	here.Connect(b).Retain("up/end", "connected")
	ends.Until("connected")
	ends.Close()
	far.stop()
	here.Send(b, "up/end", "first")
	here.Send(b, "up/data", slices.Repeat([]string{strings.Repeat("x", 256)}, count)...)
	here.Send(b, "up/end", "last")
	near.Freeze() // until the subscriber is back
	far.Restart()
	ends = watcher.Connect(b)
	near.Signal(syscall.SIGCONT)
	ends.Until("first")
	began := time.Now()
	ends.Until("last")
	return count / time.Since(began).Seconds()
}

func median(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
