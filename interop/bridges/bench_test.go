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

// BenchmarkAgainstMosquittosBridge times a backlog of QoS 1 messages over each bridge to one Mosquitto, from the first
// to the last that a subscriber there receives. The backlog builds up while that broker is down, so no publisher sets the pace.
func BenchmarkAgainstMosquittosBridge(b *testing.B) {
	for _, version := range []struct{ ours, theirs string }{{"5", "mqttv50"}, {"3.1.1", "mqttv311"}} {
		b.Run(version.ours, func(b *testing.B) {
			var ours, theirs []float64
			for b.Loop() {
				ours = append(ours, bridgeRate(b, func(remote string) (string, process) {
					near := brokertest.Start(b, brokertest.Config(b, fmt.Sprintf(
						`bridges: [{name: b, url: "mqtt://%s", mqtt_version: "%s", out: ["mqtt://up/#"], %s}]`, remote, version.ours, quick)))
					return near.MQTT, near
				}))
				theirs = append(theirs, bridgeRate(b, func(remote string) (string, process) {
					address := brokertest.ReserveAddress(b)
					return address, peertest.Mosquitto(b, address, tuned(address)+fmt.Sprintf(
						"connection b\naddress %s\nbridge_protocol_version %s\nrestart_timeout 1\nnotifications false\ntopic up/# out 1", remote, version.theirs))
				}))
			}
			ratio := median(ours) / median(theirs)
			b.ReportMetric(median(ours), "ours/s")
			b.ReportMetric(median(theirs), "mosquitto/s")
			if b.ReportMetric(ratio, "ratio"); ratio < 1 {
				b.Errorf("the bridge carries %.0f messages a second, and Mosquitto's %.0f", median(ours), median(theirs))
			}
		})
	}
}

// tuned gives Mosquitto the window that our bridge has by default, in place of its 20.
func tuned(address string) string {
	return "allow_anonymous true\nmax_queued_messages 0\nmax_inflight_messages 256\nset_tcp_nodelay true\nlog_type error\nlistener " + peertest.Port(address) + " 127.0.0.1\n"
}

type process interface {
	remote
	Signal(os.Signal)
}

func bridgeRate(b *testing.B, start func(remote string) (local string, near process)) float64 {
	const count = 50_000 // Mosquitto numbers what it queues, and has 65,535 ids
	remote := brokertest.ReserveAddress(b)
	far := peertest.Mosquitto(b, remote, tuned(remote)+"persistence true\npersistence_location "+b.TempDir()+"/")
	defer far.Kill()
	local, near := start(remote)
	defer near.Kill()
	here := peertest.Login{URL: "tcp://" + local}
	// The subscriber takes only the two ends, so that it sets no pace either.
	watcher := peertest.Login{URL: "tcp://" + remote, Session: "watcher"}
	ends := watcher.Connect(b).Subscribe("up/end")
	here.Connect(b).Retain("up/end", "connected")
	ends.Until("connected")
	ends.Close()
	far.Stop()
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
