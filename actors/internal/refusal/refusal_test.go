package refusal

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

var denied = Kind{Login, "denied"}

func TestAHistoryCountsAllAndKeepsTheLatestOfEachClient(t *testing.T) {
	var h History
	for i := range 3 * keptInAll {
		h.Add(Refusal{Kind: denied, Client: fmt.Sprint("stranger-", i), Cause: strings.Repeat("x", 1000)})
		h.Add(Refusal{Kind: denied, Client: "looping", At: int64(i)})
		h.Add(Refusal{Kind: denied, Client: "varied", Destination: fmt.Sprint(i)})
	}
	all, kept := h.All(), map[string]int{}
	for _, r := range all {
		if kept[r.Client]++; len(r.Cause) > 300 || r.Client == "looping" && (r.Count != 3*keptInAll || r.First != 0 || r.At != r.Count-1) {
			t.Fatalf("got %+v", r)
		}
	}
	if len(all) != keptInAll || kept["looping"] != 1 || kept["varied"] != keptForClient || h.Counts()[denied] != 9*keptInAll {
		t.Errorf("kept %d, with %d and %d; counted %v", len(all), kept["looping"], kept["varied"], h.Counts())
	}
}

func TestAStormTakesOnlyItsOwnLines(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	log, l := zap.New(core), new(Logger)
	for i := range 1000 {
		l.Write(log, Refusal{Kind: denied, Group: "storm", Client: fmt.Sprint(i)})
		l.Write(log, Refusal{Kind: denied, Group: "calm", Client: "looping"})
	}
	l.Write(log, Refusal{Kind: denied, Group: "calm", Client: "other"})
	l.Write(log, Refusal{Kind: denied, Group: "storm", At: windowMillis})
	for _, c := range []struct {
		field zap.Field
		lines int
	}{
		{zap.String("group", "storm"), linesForGroup + 1}, {zap.String("client", "looping"), linesForClient},
		{zap.String("client", "other"), 1}, {zap.Int64("left_out", 1000-linesForGroup), 1},
	} {
		if got := logs.FilterField(c.field).Len(); got != c.lines {
			t.Errorf("%+v: got %d lines, want %d", c.field, got, c.lines)
		}
	}
}
