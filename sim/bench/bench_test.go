package bench

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"
)

func TestRatesAreMediansAndFaultsAreTotals(t *testing.T) {
	got := combine([]Figures{{"per_s": 9, "lost": 0}, {"per_s": 1, "lost": 2}, {"per_s": 4, "lost": 0}})
	if got["per_s"] != 4 || got["lost"] != 2 || !(Result{Figures: got}).Failed() {
		t.Errorf("got %v", got)
	}
}

func TestTheTableAndTheChartCompareWithinAWorkload(t *testing.T) {
	results := []Result{
		{Workload: "qos1", Broker: Self, Figures: Figures{"per_s": 30_000}},
		{Workload: "qos1", Broker: "activemq", Figures: Figures{"per_s": 2000}},
		{Workload: "idle", Broker: Self, Figures: Figures{"connects_per_s": 100}},
		{Workload: "idle", Broker: "mosquitto", Figures: Figures{"connects_per_s": 200}},
		{Workload: "queue", Broker: Self, Figures: Figures{"per_s": 900}},
		{Workload: "queue", Broker: SelfCluster, Figures: Figures{"per_s": 300}},
		{Workload: "queue", Broker: "rabbitmq3", Figures: Figures{"per_s": 100}},
		{Workload: "fanout", Broker: "nats", Error: "it did not come up"},
	}
	var table, chart bytes.Buffer
	if WriteTable(&table, results) != nil || WriteChart(&chart, results) != nil {
		t.Fatal("writing failed")
	}
	for _, want := range []string{"qos1 activemq 2,000 15.00×", "idle mosquitto 200 0.50×", "queue rabbitmq3 100 3.00×", "nats it did not come up"} {
		if !strings.Contains(strings.Join(strings.Fields(table.String()), " "), want) {
			t.Errorf("%q is missing from\n%s", want, &table)
		}
	}
	var picture struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(chart.Bytes(), &picture); err != nil || len(picture.Rects) != 8 || picture.Rects[3].Width != "220.0" {
		t.Errorf("got the bars %v: %v", picture.Rects, err)
	}
}

func TestAnUnknownWorkloadIsRefusedBeforeAnyRuns(t *testing.T) {
	_, err := Run(t.Context(), Options{Workloads: []string{"qos1", "qos9"}, Runs: 1})
	if err == nil || !strings.Contains(err.Error(), `no workload "qos9"`) {
		t.Errorf("got %v", err)
	}
}

func TestThe95thPercentileOf20IsThe19th(t *testing.T) {
	var values []float64
	for value := 20.0; value > 0; value-- {
		values = append(values, value)
	}
	if of20, of1 := percentile(values, 95), percentile(values[:1], 95); of20 != 19 || of1 != 20 {
		t.Errorf("got %v, and %v of one value", of20, of1)
	}
}

func TestARoamingConsumerCountsWhatIsSkippedAndRepeated(t *testing.T) {
	p, body := &pair{producer: qos1.producer(0)}, make([]byte, 24)
	for _, sequence := range []int64{1, 2, 2, 5} {
		stamp{sequence: sequence}.fill(body)
		p.receive(body)
	}
	p.confirmed.Store(5)
	if got := (&roaming{pairs: []*pair{p}}).audit(); got["lost"] != 2 || got["redelivered"] != 1 {
		t.Errorf("got %v", got)
	}
}
