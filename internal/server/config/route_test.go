package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakesInRoutesAndDeclarations(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		`routes: [{queue: a}]`:                                       `routes.1: a route needs to`,
		`routes: [{to: ["queue://a"]}]`:                              `routes.1: it needs exactly one of queue, topic and mqtt`,
		`routes: [{queue: a, to: [b]}]`:                              `routes.1.to.1: "b" must begin with queue://`,
		`routes: [{queue: a, to: ["queue://b.*"]}]`:                  `routes.1.to.1: queue://b.* is a pattern`,
		`routes: [{queue: a, to: ["mqtt://$SYS/x"]}]`:                `routes.1.to.1: only the broker sends to`,
		`routes: [{queue: a, to: ["queue://b"], selector: "a >"}]`:   `routes.1.selector: invalid selector`,
		`routes: [{queue: a, to: ["queue://a"]}]`:                    `routes.1: a message could go round for ever: queue://a to queue://a`,
		`routes: [{mqtt: "d/#", to: ["mqtt://d/all"]}]`:              `routes.1: a message could go round`,
		`routes: [{queue: ">", to: ["queue://copy.{name}"]}]`:        `routes.1: a message could go round`,
		`routes: [{queue: "a.*", to: ["queue://{name}x"]}]`:          `routes.1: a message could go round`,
		`destinations: ["queue://a.>"]`:                              `destinations.1: queue://a.> is a pattern`,
		`subscribers: [{client_id: a, topic: b}]`:                    `subscribers.1: it needs a name`,
		`subscribers: [{client_id: a, mqtt: b, qos: 3}]`:             `subscribers.1.qos: it is 0, 1 or 2`,
		`virtual_topics: [{topic: "a.>", prefix: VTC}]`:              `virtual_topics.1: a prefix ends with "."`,
		`virtual_topics: [{topic: "a.>", remember_selectors: true}]`: `virtual_topics.1.remember_selectors: it needs selector_aware`,
		`policies: [{queue: a, max_retries: 3}]`:                     `policies.1.max_retries: nothing is retried without`,
		`policies: [{queue: a, retry_multiplier: NaN}]`:              `policies.1.retry_multiplier: "NaN" is not a number`,
		`policies: [{queue: a, keep_last: 1}]`:                       `policies.1.keep_last: it applies to topics`,
		`{default_ttl: 2h, max_ttl: 1h}`:                             `default_ttl: it is longer than max_ttl`,

		`routes: [{queue: x, to: ["queue://a"]}, {queue: a, to: ["topic://b.c"]}, {topic: "b.>", to: ["queue://a"]}]`: `routes.3: a message could go round for ever: queue://a to topic://b.> to queue://a`,
	} {
		write(t, "c", text)
		if _, err := load(nil, "--config", "c"); !strings.HasPrefix(fmt.Sprint(err), "c:1: "+want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestRoutesThatOnlyLookLikeLoopsAreTaken(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, text := range []string{
		`routes: [{queue: ">", to: ["topic://Mirror.{name}"]}]`,
		`routes: [{queue: "in.>", to: ["queue://copy.{name}"]}, {queue: "copy.other", to: ["queue://in.x"]}]`,
		`routes: [{topic: a, to: ["queue://a", "queue://b"]}, {queue: a, to: ["queue://c"]}, {queue: b, to: ["queue://c"]}]`,
	} {
		write(t, "c", text)
		if _, err := load(nil, "--config", "c"); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}
