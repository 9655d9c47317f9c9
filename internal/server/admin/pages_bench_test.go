//go:build unix

package admin_test

import (
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/internal/base/message"
	"actormq/internal/server/node"
)

// visitor is a connection that leaves a stored session with one filter.
type visitor struct {
	*actors.Client
	group  *actors.Group
	ref    *mail.Ref
	number int
	left   chan<- error
}

func (v *visitor) Start() {
	login := actors.Login{
		ClientID: fmt.Sprint("thing", v.number), Protocol: "mqtt", Address: "127.0.0.1:50000", Session: &actors.SessionOptions{Expiry: actors.Forever},
	}
	v.Client = must(v.group.Connect(v.ref, v, login, func(_ actors.Welcome, err error) {
		if err == nil {
			feed := must(v.Subscribe(actors.Subscription{Session: true, Prefetch: 1, Deliver: func(*actors.Delivery) actors.Answer { return actors.Held }}))
			err = feed.Add(actors.Filter{To: message.TopicNamed(fmt.Sprint("commands.", v.number)), MQTT: true, QoS: 1}, actors.RetainedNever)
		}
		v.Close(nil)
		v.left <- err
	}))
}

func (v *visitor) Flush() {
	if v.Client.Flush(); v.Gone() {
		v.ref.Passivate()
	}
}

func (v *visitor) Congested() bool { return false }

func cpuTime() time.Duration {
	var use syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &use) // it fails only for bad arguments
	return time.Duration(use.Utime.Nano() + use.Stime.Nano())
}

// BenchmarkPages asks for an operator's pages of a group with many cold sessions.
func BenchmarkPages(b *testing.B) {
	const sessions, atOnce = 200_000, 500
	running := &broker{Node: must(node.Start(configure(b, ""), zap.NewNop()))}
	defer func() { _ = running.Stop(b.Context()) }()
	left := make(chan error, atOnce)
	for i := range sessions + atOnce {
		if i >= atOnce {
			if err := <-left; err != nil {
				b.Fatal(err)
			}
		}
		if i < sessions {
			v := &visitor{group: running.Broker.Group("default"), number: i, left: left}
			v.ref = running.Tree.Connections.Child("connection", "", fmt.Sprint(i), func() mail.Behavior { return v })
			v.ref.Activate()
		}
	}
	time.Sleep(3 * time.Second) // they go cold
	for _, page := range []struct{ name, path string }{
		{"metrics", "/metrics"}, {"overview", "/api/v1/overview"}, {"groups", "/api/v1/groups"},
		{"clients", "/api/v1/clients"}, {"subscribers", "/api/v1/subscribers"},
		{"sorted", "/api/v1/subscribers?sort=-pending"}, {"search", "/api/v1/subscribers?search=thing4242"},
		{"topics", "/api/v1/topics"}, {"topics-sorted", "/api/v1/topics?sort=-pending"},
	} {
		b.Run(page.name, func(b *testing.B) {
			b.ReportAllocs()
			before := cpuTime()
			for b.Loop() {
				response := running.open(b.Context(), "GET "+page.path, "")
				must(io.Copy(io.Discard, response.Body))
				if response.Body.Close(); response.StatusCode != http.StatusOK {
					b.Fatal(response.Status)
				}
			}
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N)/sessions, "cpu-ns/session")
		})
	}
}
