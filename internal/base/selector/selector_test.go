package selector

import (
	"math"
	"strings"
	"testing"

	"actormq/internal/base/message"
)

var sample = func() *message.Message {
	m := &message.Message{To: message.QueueNamed("DLQ"), Persistent: true, Priority: 7, Timestamp: 1000}
	m.Headers = &message.Headers{
		SenderID: "ID:a:1:1:1:9", CorrelationID: "c-1", Type: "order", GroupID: "g", GroupSequence: 3, UserID: "ann", ContentType: "text/csv",
		ReplyTo: message.TopicNamed("replies"), Original: message.QueueNamed("orders"),
	}
	for name, value := range map[string]message.Value{
		"n": {Kind: message.Int, Int: 7}, "big": message.LongValue(1<<62 + 1), "least": message.LongValue(math.MinInt64),
		"half": message.FloatValue(message.Double, 0.5), "tenth": message.FloatValue(message.Float, float64(float32(0.1))),
		"nan": message.FloatValue(message.Double, math.NaN()), "on": message.BoolValue(true),
		"color": message.StringValue("red"), "quote": message.StringValue("it's"), "sale": message.StringValue("50%_off"),
		"온도": message.StringValue("방😀1"), "digits": message.StringValue("42"), "flag": message.StringValue("true"),
		"decimal": message.StringValue("2.5"), "x-id": message.StringValue("a"), "raw": {Kind: message.Bytes, Text: "red"},
		"long": message.StringValue(strings.Repeat("a", 2000)), "nothing": {},
	} {
		m.Headers.Properties.Set(name, value)
	}
	return m
}()

var truths = map[string][]string{
	"true": {
		"TRUE", "on", "on <> FALSE", "color > quote", "on = true", "n = 7", "n = 7.0", "n <> 8", "n >= 7 AND n <= 7", "n > half", "n = 0x7 and n = 07L",
		"big > 4611686018427387904", "least = -9223372036854775808", "tenth = 0.1f", "half = .5", "half = 5e-1", "nan <> nan",
		"n / 2 = 3.5", "n % 4 = 3", "1 + n * 2 = 15", "(1 + n) * 2 = 16", "n - 3 - 2 = 2", "- -n = +7", "n / 0 > 1",
		"n BETWEEN 7 AND 8", "n NOT BETWEEN 8 AND 9", "color IN ('red', 'blue')", "color NOT IN ('Red')", "quote = 'it''s'",
		"color LIKE 'r_d'", "color LIKE '%'", "color LIKE '%e%%'", "color NOT LIKE 'r.d'", "온도 LIKE '방_1'",
		`sale LIKE '50!%!_%' ESCAPE '!'`, "missing IS NULL", "nothing IS NULL", "raw IS NOT NULL", "color + '!' = 'red!'",
		"missing = 1 OR on", "NOT (missing = 1 AND FALSE)", "NOT n = 8", "on OR on AND FALSE", `"x-id" = 'a'`,
		"REGEX('^r.d$', color)", "n /* seven */ = 7", "n = 7 -- seven\n AND on", "(n = 7) = on",
		"JMSPriority = 7 AND JMSType = 'order' AND JMSCorrelationID = 'c-1' AND JMSDeliveryMode = 'PERSISTENT'",
		"JMSMessageID = 'ID:a:1:1:1:9' AND JMSTimestamp = 1000 AND JMSExpiration = 0 AND JMSRedelivered",
		"JMSXDeliveryCount = 2 AND JMSXGroupID = 'g' AND JMSXGroupSeq = 3 AND JMSXUserID = 'ann'",
		"JMSDestination = 'queue://orders' AND JMSReplyTo = 'topic://replies'",
		"hyphenated_props:x-id = 'a' AND content-type = 'text/csv'", "convert_string_expressions:digits > 9 AND digits = '42' AND digits + 1 = 43",
		"convert_string_expressions:flag AND flag = TRUE AND decimal BETWEEN 2 AND 3 AND n = '7' AND flag = on",
		"convert_string_expressions:hyphenated_props:x-id = 'a' AND digits > decimal",
	},
	"false": {
		"FALSE", "n = 8", "color = 'RED'", "digits = 42", "digits <> 42", "digits > 9", "flag = TRUE", "raw = 'red'", "raw = raw",
		"color < quote", "on >= on", "nan = nan", "nan < 1", "tenth = 0.1", "n LIKE '7'", "n IN ('7')", "color LIKE 're'", "color LIKE '_'",
		"missing = 1 AND FALSE", "long LIKE '" + strings.Repeat("%a", 50) + "b'", "convert_string_expressions:color > 1",
	},
	"unknown": {
		"missing", "color", "missing = 1", "missing <> 1", "1 = missing", "missing + 1 = 2", "color * 2 = 2", "missing IN ('a')",
		"missing NOT IN ('a')", "missing NOT LIKE 'a'", "missing BETWEEN 1 AND 2", "missing NOT BETWEEN 1 AND 2",
		"missing = 1 OR FALSE", "missing = 1 AND TRUE", "Color = 'red'", "x-id = 1",
	},
}

func mustParse(t testing.TB, text string) *Selector {
	t.Helper()
	s, err := Parse(text, Options{})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestLogicHasThreeValues(t *testing.T) {
	for want, texts := range truths {
		for _, text := range texts {
			split := strings.LastIndex(text, "s:") + 2 // after the prefixes
			if split == 1 {
				split = 0
			}
			holds := mustParse(t, text).Matches(sample, 2)
			fails := mustParse(t, text[:split]+"NOT ("+text[split:]+")").Matches(sample, 2)
			if holds != (want == "true") || fails != (want == "false") {
				t.Errorf("%s: matches %v and its negation %v, want it %s", text, holds, fails, want)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a =":                      "character 4: expected a name",
		"a = = 1":                  "character 5: expected a name",
		"방 != 1":                   "character 3: unexpected '!'",
		"a = 'x":                   "not closed",
		"(a = 1":                   "expected )",
		"a = 1 b":                  "expected an operator",
		"1 + 2":                    "expected a condition",
		"a > 'x'":                  "expected a number",
		"1 = 'x'":                  "not a string",
		"a = NULL":                 "use IS NULL",
		"a IN ()":                  "expected a string",
		"a NOT 1":                  "expected BETWEEN",
		"a = 09":                   "malformed",
		"a = 1e999":                "out of range",
		"a LIKE 'x' ESCAPE 'ab'":   "one character",
		"XPATH '//a'":              "not supported",
		"f(a)":                     "only function",
		"REGEX('(', a)":            "regular expression",
		strings.Repeat("(", 5000):  "nested more than",
		strings.Repeat("-", 5000):  "nested more than",
		strings.Repeat("a", 70000): "longer than",
	} {
		if _, err := Parse(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestBlankMatchesAll(t *testing.T) {
	s, err := Parse(" \n", Options{ConvertStrings: true})
	if s != nil || err != nil || !s.Matches(sample, 1) || s.String() != "" {
		t.Fatalf("got %v, %v", s, err)
	}
}

func TestStringKeepsTheOptions(t *testing.T) {
	s, err := Parse("digits > 9", Options{ConvertStrings: true})
	if err != nil || !mustParse(t, s.String()).Matches(sample, 1) {
		t.Fatalf("got %v, %v", s, err)
	}
}

func TestLongListsAreNotNesting(t *testing.T) {
	if !mustParse(t, strings.Repeat("n = 1 OR ", 5000)+"n = 7").Matches(sample, 1) {
		t.Fatal("no match")
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	s := mustParse(t, "convert_string_expressions:digits > 9 AND color IN ('red') AND color LIKE 'r%' AND n * 2 > JMSPriority")
	if n := testing.AllocsPerRun(100, func() { s.Matches(sample, 1) }); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range truths {
		for _, text := range texts {
			f.Add(text, false)
		}
	}
	f.Fuzz(func(t *testing.T, text string, convert bool) {
		s, err := Parse(text, Options{ConvertStrings: convert})
		if err != nil {
			return
		}
		again := mustParse(t, s.String())
		if again.String() != s.String() || again.Matches(sample, 1) != s.Matches(sample, 1) {
			t.Fatalf("%q changed when stored as %q", text, s)
		}
	})
}
