package node_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/internal/testkit/brokertest"
)

const groupCount = 1000

// BenchmarkQuietGroupBesideANoisyOne times a confirmed message, from its send to its arrival, in one of
// 1,000 groups. Another floods a subscriber, fills its disk quota, guesses passwords and has its actors crashed.
// calm-p99-ms is the same before the noise begins, and so the machine's own share.
func BenchmarkQuietGroupBesideANoisyOne(b *testing.B) {
	yaml := "groups:\n  quiet: {users: &users {app: {password: secret}}}\n  noisy: {users: *users, quota: {max_disk: 16MB}}\n"
	for i := range groupCount - 2 {
		yaml += fmt.Sprintf("  idle%d: {users: *users}\n", i)
	}
	broker := brokertest.Start(b, brokertest.Config(b, yaml), "--debug-faults")
	sender := mqtt.connect(b, broker, login{user: "quiet:app"})
	receiver := mqtt.connect(b, broker, login{user: "quiet:app", clientID: "backend", stored: true}, topic("t"))
	measure := func(more func(done int) bool) (sorted []time.Duration) {
		for pace := time.Tick(2 * time.Millisecond); more(len(sorted)); {
			<-pace
			body, start := strconv.Itoa(len(sorted)), time.Now()
			ok(b, sender.send(topic("t"), body))
			receiver.expect(b, body) // so nothing is lost, repeated or out of order
			sorted = append(sorted, time.Since(start))
		}
		slices.Sort(sorted)
		return sorted
	}
	calm := measure(func(done int) bool { return done < 1000 })

	var noise sync.WaitGroup
	ctx, stop := context.WithCancel(b.Context())
	defer noise.Wait()
	defer stop()
	flood := func(hello, frame string) {
		frames := bytes.Repeat([]byte(frame), 256)
		for ctx.Err() == nil { // a crash may end the connection
			socket := must(net.Dial("tcp", broker.STOMP))
			context.AfterFunc(ctx, func() { _ = socket.Close() })
			go func() { _, _ = io.Copy(io.Discard, socket) }()
			_, err := io.WriteString(socket, "CONNECT\naccept-version:1.2\nlogin:noisy:app\npasscode:secret\n\n\x00"+hello)
			for err == nil {
				_, err = socket.Write(frames)
			}
			_ = socket.Close()
		}
	}
	body := strings.Repeat("x", 1<<10) + "\x00"
	noise.Go(func() { flood("SUBSCRIBE\nid:1\ndestination:/topic/t\n\n\x00", "SEND\ndestination:/topic/t\n\n"+body) })
	for range 3 {
		noise.Go(func() { flood("", "SEND\ndestination:/queue/q\npersistent:true\n\n"+body) })
	}
	noise.Go(func() {
		for ctx.Err() == nil {
			c, _ := stomp.try(b, broker, login{user: "noisy:app", password: "wrong"})
			_ = c.socket.Close()
		}
	})
	crashes := 0
	noise.Go(func() {
		paths, tick := []string{"/queues/q", "/topics/t", "/queues/q", ""}, time.Tick(250*time.Millisecond)
		for i := 0; ctx.Err() == nil; i++ {
			if status, _ := call(b, broker, "", http.MethodPost, "/debug/actors/crash?path=/groups/noisy"+paths[i%len(paths)], ""); status == http.StatusOK {
				crashes++
			}
			<-tick
		}
	})

	times := measure(func(int) bool { return b.Loop() })
	stop()
	noise.Wait()
	if groups := command(b, broker, "group list --group noisy"); !strings.Contains(groups, "16 MiB of 16 MiB") || crashes == 0 {
		b.Fatalf("after %d crashes the noisy group is not full; run for longer\n%s", crashes, groups)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(calm[len(calm)*99/100].Seconds()*1000, "calm-p99-ms")
	b.ReportMetric(float64(crashes), "crashes")
}

// BenchmarkIdleGroup reports the memory of a group that has a user and no clients.
func BenchmarkIdleGroup(b *testing.B) {
	memory := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapInuse + m.StackInuse)
	}
	for b.Loop() {
		cfg := config.Default()
		cfg.Data, cfg.Listeners = b.TempDir(), nil
		n := must(node.Start(cfg, zap.NewNop()))
		before := memory()
		for i := range groupCount {
			cfg.Groups["g"+strconv.Itoa(i)] = config.Declared{Users: map[string]config.User{"app": {Secret: config.Secret{Password: "secret"}}}}
		}
		must(n.Reload(cfg))
		brokertest.Eventually(b, "the groups have started", n.Tree.Quiet)
		b.ReportMetric((memory()-before)/groupCount/1024, "KiB/group")
		ok(b, n.Stop(b.Context()))
	}
}
