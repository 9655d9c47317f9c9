package openwire

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
	"actormq/internal/testkit/brokertest"
)

// BenchmarkPersistentSend pipelines 1 KB sends through the real binary, each confirmed after its sync.
func BenchmarkPersistentSend(b *testing.B) {
	const window = 256
	p := connect(b, brokertest.Start(b).OpenWire, "a")
	m := p.text("q", strings.Repeat("x", 1024))
	m.ResponseRequired = true
	for b.Loop() {
		for range window {
			m.ID.Sequence++
			p.post(m)
		}
		for id := p.commands - window + 1; id <= p.commands; id++ {
			p.await(id)
		}
	}
	b.ReportMetric(float64(b.N*window)/b.Elapsed().Seconds(), "messages/s")
}

// BenchmarkSelectorAtDepth finds the last of a million queued messages, while another
// consumer takes from the front. It reports how the broker's memory compares with the backlog.
func BenchmarkSelectorAtDepth(b *testing.B) {
	const depth, bodyBytes = 1_000_000, 1024
	broker := brokertest.Start(b)
	p, other := connect(b, broker.OpenWire, "seeker"), connect(b, broker.OpenWire, "other")
	filler := strings.Repeat("x", bodyBytes)
	for n := range depth - 1 {
		p.post(p.text("q", filler, message.Property{Name: "n", Value: message.LongValue(int64(n))}))
	}
	p.call(p.text("q", "last", message.Property{Name: "n", Value: message.LongValue(-1)}))
	other.consume("q", 100)
	taken := 0
	for b.Loop() {
		info := p.consumerInfo("q", 1)
		info.Selector = "n < 0"
		p.call(info)
		found := make(chan struct{})
		go func() {
			_, _ = p.in.Peek(1)
			close(found)
		}()
		for searching := true; searching && taken < depth/2; taken++ {
			other.post(ackOf(codec.AckStandard, other.expect(filler)...))
			select {
			case <-found:
				searching = false
			default:
			}
		}
		<-found
		p.expect("last")
		p.call(&codec.RemoveInfo{Object: info.Consumer})
	}
	b.ReportMetric(float64(taken)/float64(b.N), "taken-meanwhile/op")
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", broker.PID())); err == nil {
		kilobytes := must(strconv.ParseFloat(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]), 64))
		b.ReportMetric(kilobytes*1024/(depth*bodyBytes), "memory/backlog")
	}
}
