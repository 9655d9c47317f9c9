package address

import (
	"fmt"
	"strings"
	"testing"
)

func TestSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"orders":                "queue://orders",
		"a/b:c d?":              "queue://a/b:c d?",
		"queue://orders":        "queue://orders",
		"Queue://Orders":        "queue://Orders",
		"/queue/orders":         "queue://orders",
		"/topic/a.>":            "topic://a.>",
		"mqtt://a/+/v1.2/#":     "topic://a.*.v1/2.>",
		"mqtt:///queue/52,13":   "topic://.queue.52,13",
		"/remote-temp-queue/a,": "temp-queue://a,",
		"subscription://crm:s1": "subscription://crm:s1",
		"session://a,b":         "session://a,b",
	} {
		a := Parse(text, Queue)
		if err := a.Check(); a.String() != want || err != nil {
			t.Errorf("%q: got %s (%v), want %s", text, a, err, want)
		}
		if again := Parse(a.String(), Topic); again.String() != want {
			t.Errorf("%s is read back as %s", a, again)
		}
	}
}

func TestSlips(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "blank",
		" ":                       "blank",
		"mqtt://":                 "blank",
		"orders ":                 `did you mean "orders"`,
		"\u00a0orders\r":          `did you mean "orders"`,
		"\ufeffqueue://orders":    `did you mean "queue://orders"`,
		"mqtt://a/b ":             `did you mean "a/b"`,
		"session://van ":          `did you mean "van"`,
		"p,q":                     "comma",
		"topic://p,q":             "comma",
		"qeue://x":                `begins with "qeue://"`,
		"queue:/x":                `begins with "queue:/"`,
		"queue://queue://x":       `begins with "queue://"`,
		"queue:///queue/x":        `begins with "/queue/"`,
		"mqtt://topic://x":        `begins with "topic://"`,
		"/temp-queue/x":           `begins with "/temp-queue/"`,
		"q?consumer.exclusive=on": "options",
	} {
		if got := fmt.Sprint(Parse(text, Queue).Check()); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
