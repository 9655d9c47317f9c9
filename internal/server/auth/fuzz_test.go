package auth

import (
	"strings"
	"testing"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// FuzzFillIn holds that no user name or client id can make a rule allow more than that one's own level.
func FuzzFillIn(f *testing.F) {
	for _, id := range []string{"d1", "#", "+", "a/b", "a.b", ">", "%u", ""} {
		f.Add("ann", id)
	}
	f.Fuzz(func(t *testing.T, user, clientID string) {
		for _, p := range []config.Pattern{{MQTT: "%u/%c/state"}, {Queue: "%u.%c.state"}} {
			pattern, exact := fillIn(config.Rule{Pattern: p}, user, clientID)
			name, separator := pattern.Name, "."
			if p.MQTT != "" {
				name, separator = message.SwapMQTT(name), "/"
			}
			if exact && (pattern.IsPattern() || strings.Count(name, separator) != 2 || name != user+separator+clientID+separator+"state") {
				t.Fatalf("%q as %q is allowed %q", user, clientID, pattern)
			}
		}
	})
}

// FuzzOverlaps holds that a rule which denies a name is seen to concern every pattern that matches the name.
func FuzzOverlaps(f *testing.F) {
	f.Add("a.*.>", "*.b", "a.b")
	f.Add("a.>", "a", "a")
	f.Fuzz(func(t *testing.T, rule, pattern, name string) {
		if message.TopicNamed(rule).Check() != nil || message.TopicNamed(pattern).Check() != nil {
			return
		}
		got := message.Overlaps(rule, pattern)
		if got != message.Overlaps(pattern, rule) || !got && message.Matches(rule, name) && message.Matches(pattern, name) {
			t.Fatalf("%q and %q overlap: %t, with the name %q", rule, pattern, got, name)
		}
	})
}
