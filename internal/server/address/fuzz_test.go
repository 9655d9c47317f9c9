package address

import (
	"strings"
	"testing"
	"unicode"
)

// FuzzParse holds that what a list shows names the same thing when it is typed, and that a complaint is one short, printable line.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"MQTT://a/+/#", "/remote-temp-queue/x", "queue://topic://a", "session:// a\n", "queue:/a", "a,b?consumer.x", "\u200b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a := Parse(text, Queue)
		if again := Parse(a.String(), Topic); again.Kind != a.Kind || again.Name != a.Name {
			t.Fatalf("%q came back as %q", a, again)
		}
		if !a.IsSubscriber() && !strings.HasPrefix(a.String(), a.Destination().String()) {
			t.Fatalf("%q names %q", a, a.Destination())
		}
		if err := a.Check(); err != nil && (len(err.Error()) > 4500 || strings.ContainsFunc(err.Error(), unicode.IsControl)) {
			t.Fatalf("%q", err)
		}
	})
}
