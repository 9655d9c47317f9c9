package selector

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"actormq/internal/base/message"
)

func withProperties(text string, n int64, x float64) *message.Message {
	m := sample.Clone()
	for _, name := range []string{"color", "digits", "flag"} {
		m.Headers.Properties.Set(name, message.StringValue(text))
	}
	m.Headers.Properties.Set("n", message.LongValue(n))
	m.Headers.Properties.Set("half", message.FloatValue(message.Double, x))
	return m
}

// FuzzEvaluation holds any condition, on any values, to the laws of three-valued logic, and a mistake to one line that says where it is.
func FuzzEvaluation(f *testing.F) {
	for _, texts := range truths {
		for _, text := range texts {
			f.Add(text, false, "42", int64(-1), 0.0)
		}
	}
	f.Fuzz(func(t *testing.T, text string, convert bool, value string, n int64, x float64) {
		s, err := Parse(text, Options{ConvertStrings: convert})
		if err != nil && (!strings.HasPrefix(err.Error(), "invalid selector") || strings.Contains(err.Error(), "\n")) {
			t.Fatalf("%q: %q", text, err)
		}
		// Prefixes and comments reach beyond a condition, and the laws add to its depth and its length.
		if s == nil || len(text) > 2*MaxNesting || strings.Count(text, "(") > MaxNesting/2 || strings.Contains(text, "--") || strings.Contains(text, ":") {
			return
		}
		m := withProperties(value, n, x)
		holds := func(form string) bool {
			composed, err := Parse(strings.ReplaceAll(form, "P", "("+text+")"), Options{ConvertStrings: convert})
			if err != nil {
				t.Skipf("%s meets a limit: %v", form, err)
			}
			return composed.Matches(m, 2)
		}
		isTrue, isFalse := s.Matches(m, 2), holds("NOT P")
		if isTrue && isFalse || holds("NOT NOT P") != isTrue || holds("P AND TRUE") != isTrue || holds("P OR NOT P") != (isTrue || isFalse) ||
			holds("NOT (FALSE OR P)") != isFalse || holds("missing OR P") != isTrue || holds("NOT (missing AND P)") != isFalse {
			t.Fatalf("%q is true: %t, and false: %t, but not so within other conditions", text, isTrue, isFalse)
		}
	})
}

// FuzzComparisons holds literals and comparisons to Go's own.
func FuzzComparisons(f *testing.F) {
	f.Add("it's", "it's", int64(1<<62+1), int64(1<<62))
	f.Add("", "--\n", int64(-1<<63), int64(-1<<63))
	f.Add("", "", int64(-1<<63+39), int64(-1<<63))
	f.Fuzz(func(t *testing.T, value, literal string, n, bound int64) {
		if len(literal) > MaxBytes/4 {
			return
		}
		m, number := withProperties(value, n, 0), message.LongValue(bound).String()
		for text, want := range map[string]bool{
			"color = " + quote(literal): value == literal, "color NOT IN (" + quote(literal) + ")": value != literal,
			"n = " + number: n == bound, "n < " + number: n < bound, "n BETWEEN 0 AND " + number: 0 <= n && n <= bound,
		} {
			if mustParse(t, text).Matches(m, 1) != want {
				t.Errorf("%q should be %t for %q and %d", text, want, value, n)
			}
		}
	})
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// FuzzLike holds LIKE to the regular expression that means the same.
func FuzzLike(f *testing.F) {
	f.Add("%a_%%b!%!!!x", "a\n방ab%!!x")
	f.Add("%aab", "aaab")
	wildcards := strings.NewReplacer("!!", "!", "!%", "%", "!_", "_", "%", ".*", "_", ".")
	f.Fuzz(func(t *testing.T, pattern, value string) {
		if !utf8.ValidString(pattern) || len(pattern) > 200 {
			return
		}
		want := regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(value)
		if mustParse(t, "color LIKE "+quote(pattern)+" ESCAPE '!'").Matches(withProperties(value, 0, 0), 1) != want {
			t.Fatalf("%q LIKE %q should be %t", value, pattern, want)
		}
	})
}
