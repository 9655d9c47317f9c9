package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/sim"
	"actormq/sim/check"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// fixture lasts 100 s. Its reader is away from 20 s to 60 s, and then gets a message from 40 s.
func fixture() *sim.Result {
	const s = time.Second
	writer, reader := &history.Client{Name: "writer"}, &history.Client{Number: 1, Name: "reader"}
	back := &history.Connection{Client: reader, Online: 60 * s}
	sub := &history.Subscription{Clients: []*history.Client{reader}}
	m := &history.Message{Producer: writer, QoS: 1, Created: 30 * s, Confirmed: 40 * s, Owed: []*history.Subscription{sub}}
	return &sim.Result{
		Scenario: "<b>\x1b", Verdict: sim.Fail, Replay: "broker sim x --seed 3", Seed: 3, Counts: check.Counts{Lost: 2},
		Violation: &check.Violation{What: "<script>", Story: []string{"once"}},
		History: &history.History{
			Began: 1, Calm: 90 * s, Ended: 100 * s, Clients: []*history.Client{writer, reader}, Messages: []*history.Message{m},
			Connections: []*history.Connection{{Client: reader, Online: 1, Ended: 20 * s, Cause: "<u>"}, back},
			Deliveries:  []*history.Delivery{{Copy: &history.Copy{Message: m}, Conn: back, Subscription: sub, Seen: 60 * s}},
			Faults:      []history.Fault{{Kind: scenario.Tunnel, Client: reader, At: 20 * s, Lasting: 40 * s}},
		},
	}
}

func render(t *testing.T, r *sim.Result) string {
	t.Helper()
	var page strings.Builder
	if err := HTML(&page, &scenario.Scenario{Summary: "<img src=x>"}, r); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestABacklogIsTheProducersUntilItIsConfirmed(t *testing.T) {
	const s = time.Second
	clients := measure(fixture().History)
	for i, want := range [][]level{{{30 * s, 1}, {40 * s, 0}}, {{40 * s, 1}, {60 * s, 0}}} {
		if got := levels(clients[i].waits); !slices.Equal(got, want) {
			t.Errorf("%s had the backlog %v, want %v", clients[i].Name, got, want)
		}
	}
	if got := peak(levels(together(clients).waits)); got != (level{30 * s, 1}) {
		t.Errorf("one message made a peak of %v", got)
	}
}

func TestABurstBetweenTwoSamplesIsCountedAndDrawn(t *testing.T) {
	h := &history.History{Ended: time.Hour}
	for i := range 4 {
		device := &history.Client{Number: i}
		h.Clients = append(h.Clients, device)
		for n := range time.Duration(50) {
			at := time.Duration(i+1)*7*time.Minute + n
			h.Messages = append(h.Messages, &history.Message{Producer: device, QoS: 1, Created: at, Confirmed: at + time.Millisecond})
		}
	}
	l := layout{axis: axis{h.Ended}, lines: maxStory}
	for _, c := range measure(h) {
		if r := l.row(c); r.PeakBacklog != 50 || !strings.Contains(r.Plot.Backlog, "V0.0") {
			t.Errorf("device %d: a peak of %d, drawn as %s", c.Number, r.PeakBacklog, r.Plot.Backlog)
		}
	}
}

func TestTheClientsCountsAddUpToTheCheckers(t *testing.T) {
	s, err := scenario.Load("flaky-mobile")
	if err != nil {
		t.Fatal(err)
	}
	r, err := sim.Run(t.Context(), sim.Options{Scenario: sim.Always(s), Seed: 7})
	if err != nil {
		t.Fatal(err)
	}
	for _, sub := range r.History.Subscriptions {
		sub.MaxLatency = time.Second
	}
	want, _ := check.Judge(r.History)
	got := together(measure(r.History))
	if got.Published != want.Published || got.Confirmed != want.Acknowledged || got.Received != want.Delivered ||
		got.Late != want.Late || got.Late == 0 || got.Missed != 0 || got.Logins != r.Connections {
		t.Errorf("the clients have %+v, and the checker %+v", got.counts, want)
	}
}

func TestAStoryTellsOfFaultsAndMarksWhatWasLateOrNeverCame(t *testing.T) {
	r := fixture()
	expect(t, render(t, r), nil, []string{`<path class="late"`, `<span class="broken"`})
	h := r.History
	first := h.Messages[0]
	first.Owed[0].MaxLatency = time.Second
	h.Messages = append(h.Messages, &history.Message{Producer: first.Producer, Serial: 2, QoS: 1, Created: 70 * time.Second, Confirmed: 71 * time.Second, Owed: first.Owed})
	h.Faults = append(h.Faults, history.Fault{Kind: "flood", At: 80 * time.Second, Detail: "of the cellar"})
	_, page, _ := strings.Cut(render(t, r), "<span>reader</span>")
	for _, part := range []string{
		`<path class="late" d="M602 `, "<b>1</b><b>1</b><span>1</span>",
		"meets a fault: tunnel for 40s", "loses connection 0: &lt;u&gt;", "is online", "receives 1 message within 30s",
		`class="broken">receives message 0 of /writer late: after 30s, where the scenario allows 1s<`,
		`class="broken">is owed message 2 of /writer, and never receives it<`, "the broker meets a fault: flood of the cellar",
	} {
		_, rest, found := strings.Cut(page, part)
		if !found {
			t.Fatalf("%q does not come next in\n%s", part, page)
		}
		page = rest
	}
}

func TestALongStoryKeepsItsFirstTrouble(t *testing.T) {
	lines := make([]line, 100)
	for _, at := range []int{0, 50, 99} {
		clear(lines)
		lines[at].Trouble = true
		if s := shortened(lines, 10); len(s.Lines) != 10 || s.LeftOut != 90 || !slices.Contains(s.Lines, lines[at]) {
			t.Errorf("with trouble in line %d: %+v", at, s)
		}
	}
}

func TestBackendsAndTheWorstOffKeepTheirRows(t *testing.T) {
	var clients []*client
	for _, entry := range []struct {
		class string
		count int
	}{{"meter", 5000}, {"billing", 3}, {"lamp", 1100}, {"archive", 40}} {
		for range entry.count {
			clients = append(clients, &client{Client: &history.Client{Number: len(clients), Class: entry.class}})
		}
	}
	clients[4999].Late = 1
	classes := classify(clients)
	for i, want := range []int{479, 3, 478, 40} {
		if got := len(classes[i].shown); got != want {
			t.Errorf("%s has %d rows, want %d", classes[i].title, got, want)
		}
	}
	if !slices.Contains(classes[0].shown, clients[4999]) {
		t.Error("the device with a late message has no row")
	}
}

func TestEveryDeviceOfALargeFleetHasItsCounts(t *testing.T) {
	r := fixture()
	for i := range 1100 {
		device := &history.Client{Number: 2 + i, Class: "lamp", Name: fmt.Sprint("lamp-", i)}
		r.History.Clients = append(r.History.Clients, device)
		r.History.Messages = append(r.History.Messages, &history.Message{Producer: device, QoS: 1, Created: time.Second, Confirmed: 2 * time.Second})
	}
	page := render(t, r)
	if got := strings.Count(page, `<span class="figures"><span>0%</span><span>1</span>`); got != 1101 { // with the writer
		t.Errorf("%d clients are shown to have published a message", got)
	}
	if !strings.Contains(page, "The figures of the other 102") || !strings.Contains(page, `<summary class="row"><span>reader</span>`) {
		t.Error("the backend has no row, or the devices without one are not listed")
	}
}

func expect(t *testing.T, text string, present, absent []string) {
	t.Helper()
	for _, part := range slices.Concat(present, absent) {
		if want := slices.Contains(present, part); strings.Contains(text, part) != want {
			t.Errorf("%q: wanted it there: %t, in\n%s", part, want, text)
		}
	}
}

func TestThePageStandsAloneAndKeepsTextAsText(t *testing.T) {
	r := fixture()
	r.History.Clients[0].Name = "<u>"
	r.History.Faults = append(r.History.Faults, history.Fault{Kind: `"><u>`, At: 1, Lasting: time.Hour, Detail: "<u>"})
	expect(t, render(t, r),
		[]string{`<span>60%</span><span>0</span><span>1</span>`, `<span>1</span><span>30s</span>`, `left:20%;width:40%;--hue:220">tunnel<`, `class="broken">2<`, "&lt;script&gt;"},
		[]string{"<script", "<img", "<b>", "<u>", "<link", "url(", "ZgotmplZ", "NaN"})
}

func TestAFailedSweepTellsItsFirstFailure(t *testing.T) {
	var sweep Sweep
	later := fixture()
	later.Seed, later.Replay = 4, "other"
	for _, r := range []*sim.Result{fixture(), later, {Verdict: sim.Pass}} {
		sweep.Add(r)
	}
	var text strings.Builder
	if err := sweep.Text(&text); err != nil {
		t.Fatal(err)
	}
	expect(t, text.String(), []string{"3 seeds", "lost=4", "FAIL", "[3 4]", "once", "broker sim x --seed 3"}, []string{"\x1b", "other"})
}
