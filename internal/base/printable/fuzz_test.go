package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzEscaping holds that nothing unsafe gets through, and that a JSON document keeps its meaning.
func FuzzEscaping(f *testing.F) {
	f.Add("a\x1b[2J\n\u202e\u0085\xff\"\\")
	f.Fuzz(func(t *testing.T, text string) {
		if line := Line(text); !utf8.ValidString(line) || strings.ContainsFunc(line, unsafe) || Line(line) != line || Line(Lines(text)) != line {
			t.Fatalf("%q is shown as %q", text, line)
		}
		document, _ := json.Marshal(text) // a string always encodes
		var again string
		if shown := JSON(document); strings.ContainsFunc(shown, unsafe) || json.Unmarshal([]byte(shown), &again) != nil || again != string([]rune(text)) {
			t.Fatalf("%s is shown as %s", document, shown)
		}
	})
}
