package swarm

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"actormq/sim/scenario"
)

// Shrunk is a scenario that is as small as shrinking could make it, and a seed with which it fails.
type Shrunk struct {
	Text string `json:"scenario"`
	Seed uint64 `json:"seed"`
}

// Shrinking takes at most maxRuns runs. Any change moves every later event, so each smaller scenario gets a few seeds.
const (
	maxRuns     = 1500
	seedsForOne = 6
)

// Shrink takes parts out of a scenario, and halves its numbers, for as long as it still fails. If ctx ends it returns what it has.
func Shrink(ctx context.Context, text []byte, seed uint64, fails func(s *scenario.Scenario, seed uint64) bool) (Shrunk, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return Shrunk{}, err
	}
	s := shrinker{ctx: ctx, root: document.Content[0], best: Shrunk{string(text), seed}, fails: fails}
	for s.shrink(s.root) {
	}
	return s.best, nil
}

type shrinker struct {
	ctx   context.Context
	root  *yaml.Node
	best  Shrunk
	fails func(*scenario.Scenario, uint64) bool
	runs  int
}

// shrink reports whether it has made the node smaller. It takes out whole parts before it looks into any.
func (s *shrinker) shrink(n *yaml.Node) (smaller bool) {
	width := 1
	if n.Kind == yaml.MappingNode {
		width = 2
	}
	for i := len(n.Content) - width; i >= 0; i -= width {
		whole, key := n.Content, n.Content[i].Value
		if width == 2 && slices.Contains(kept, key) {
			continue
		}
		if n.Content = slices.Delete(slices.Clone(whole), i, i+width); s.stillFails() {
			smaller = true
		} else {
			n.Content = whole
		}
	}
	for i := len(n.Content) - width; i >= 0; i -= width {
		value := n.Content[i+width-1]
		smaller = s.shrink(value) || smaller
		for width == 2 && s.halve(n.Content[i].Value, value) {
			smaller = true
		}
	}
	return smaller
}

// kept are keys whose defaults are no simpler.
var kept = []string{"duration", "drain", "keep_alive", "protocol", "shards"}

func (s *shrinker) halve(key string, value *yaml.Node) bool {
	whole := value.Value
	if n, err := strconv.Atoi(whole); err == nil && n > 1 && slices.Contains([]string{"count", "burst", "spread", "repeat", "transaction"}, key) {
		value.Value = strconv.Itoa(n / 2)
	} else if d, err := time.ParseDuration(whole); err == nil && key == "duration" && d > time.Second {
		value.Value = (d / 2).Round(100 * time.Millisecond).String()
	}
	if value.Value != whole && !s.stillFails() {
		value.Value = whole
	}
	return value.Value != whole
}

func (s *shrinker) stillFails() bool {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	if encoder.SetIndent(2); encoder.Encode(s.root) != nil {
		return false
	}
	smaller, err := scenario.Parse(Name, text.Bytes())
	for seed := s.best.Seed; err == nil && seed-s.best.Seed < seedsForOne && s.runs < maxRuns && s.ctx.Err() == nil; seed++ {
		if s.runs++; s.fails(smaller, seed) {
			s.best = Shrunk{text.String(), seed}
			return true
		}
	}
	return false
}
