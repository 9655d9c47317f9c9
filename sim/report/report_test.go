package report

import (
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
			Connections: []*history.Connection{{Client: reader, Online: 1, Ended: 20 * s}, back},
			Deliveries:  []*history.Delivery{{Copy: &history.Copy{Message: m}, Conn: back, Subscription: sub, Seen: 60 * s}},
			Faults:      []history.Fault{{Kind: scenario.Tunnel, Client: reader, At: 20 * s, Lasting: 40 * s}},
		},
	}
}

func TestABacklogIsTheProducersUntilItIsConfirmed(t *testing.T) {
	h := fixture().History
	_, each := measure(h, axis{h.Ended})
	for i, want := range [][2]int{{30, 40}, {40, 60}} {
		backlog := each[i].backlog()
		from := slices.Index(backlog, 1)
		if got := [2]int{from * 100 / buckets, (from + slices.Index(backlog[from:], 0)) * 100 / buckets}; got != want {
			t.Errorf("%s had a backlog in %v, want %v", h.Clients[i].Name, got, want)
		}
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
	var page strings.Builder
	if err := HTML(&page, &scenario.Scenario{Summary: "<img src=x>"}, fixture()); err != nil {
		t.Fatal(err)
	}
	expect(t, page.String(),
		[]string{`<span>60%</span><span>1</span><span>30s</span>`, `class="fault tunnel" x="200" width="400"`, `class="broken">2<`, "&lt;script&gt;"},
		[]string{"<script", "<img", "<b>", "<link", "url(", "ZgotmplZ", "NaN"})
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
