package bridge_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge"
	"actormq/internal/server/config"
	"actormq/internal/testkit/testcert"
)

// way is how a bridge reaches another broker.
type way struct {
	name, scheme, keys string
	listener           config.Protocol
}

var (
	overMQTT5    = way{"mqtt5", "mqtt", "", config.MQTT}
	overMQTT3    = way{"mqtt3", "mqtt", "mqtt_version: '3.1.1',", config.MQTT}
	overOpenWire = way{"openwire", "tcp", "", config.OpenWire}
	everyWay     = []way{overMQTT5, overMQTT3, overOpenWire}
)

func (w way) bridge(address any, keys string) string {
	return fmt.Sprintf("bridges: [{name: b, url: '%s://%s', %s %s, %s}]\n", w.scheme, address, w.keys, quick, keys)
}

func each(t *testing.T, ways []way, test func(*testing.T, way)) {
	t.Parallel()
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

func TestBothWaysThroughOutagesAndARestartNothingIsLostOrReordered(t *testing.T) {
	each(t, append(everyWay, way{"websocket", "ws", "", config.Protocol("ws")}, way{"mqtt31", "mqtt", "mqtt_version: '3.1',", config.MQTT}), func(t *testing.T, w way) {
		far := start(t, "subscribers: [{client_id: c, name: all, mqtt: 'site/up/#'}]")
		line := lineTo(t, far.address(w.listener))
		near := start(t, "subscribers: [{client_id: c, name: all, mqtt: 'down/#'}]\npolicies: [{subscriber: '*', max_deliveries: 2}]\n%s",
			w.bridge(line.Addr(), "out: ['mqtt://up/#'], in: ['mqtt://down/#'], remote_prefix: site/"))
		near.awaitUp()
		for round := range 4 {
			near.send("mqtt://up/a", numbers(10*round, 10)...)
			far.send("mqtt://site/down/b", numbers(10*round, 10)...)
			line.set(round%2 == 1)
		}
		near.restart()
		near.send("mqtt://up/a", "40")
		far.send("mqtt://site/down/b", "40")
		if s := near.status("keeps trying", func(s bridge.Status) bool { return s.Failures > 3 }); s.State != bridge.Down || s.Pending == 0 || s.Oldest == 0 || s.LastError == "" {
			t.Errorf("during the outage: %+v", s)
		}
		line.set(false)
		far.holdsAtLeast(everything, numbers(0, 41)...)
		near.holdsAtLeast(everything, numbers(0, 41)...)
		if out, in := far.browse(everything)[0].To.Name, near.browse(everything)[0].To.Name; out != "site.up.a" || in != "down.b" {
			t.Errorf("the names are %s and %s", out, in)
		}
		near.awaitEmpty()
	})
}

func TestTheSameTopicsMayGoBothWays(t *testing.T) {
	each(t, everyWay, func(t *testing.T, w way) {
		far := start(t, watchAll)
		near := start(t, watchAll+w.bridge(far.address(w.listener), "out: ['mqtt://#'], in: ['mqtt://#']"))
		near.awaitUp()
		var sent []string
		for i, from := range []broker{near, far, near, far} {
			sent = append(sent, fmt.Sprint(i))
			from.send("mqtt://a/b", sent[i])
			near.holds(everything, sent...)
			far.holds(everything, sent...)
		}
	})
}

func TestARingOfBrokersEnds(t *testing.T) {
	each(t, []way{overMQTT5, overOpenWire}, func(t *testing.T, w way) {
		a, b := start(t, watchAll), start(t, watchAll)
		for from, to := range map[broker]broker{a: b, b: a} {
			from.reload(watchAll + w.bridge(to.address(w.listener), "out: ['topic://same', {pattern: 'topic://grow.>', remote_prefix: grow.}]"))
		}
		a.send("topic://same", "once")
		a.status("has seen it return", func(s bridge.Status) bool { return s.Returned == 1 })
		b.holds(everything, "once")
		a.send("topic://grow.x", "circling")
		if cause := causeOf(a.holds(dead, "circling")[0]); !strings.Contains(cause, "crossed 16 bridges") {
			t.Errorf("the cause is %q", cause)
		}
	})
}

func TestRetainedMessagesCrossOnceAndStayRetained(t *testing.T) {
	each(t, []way{overMQTT5, overMQTT3}, func(t *testing.T, w way) {
		far, near := start(t, watchAll), start(t, "")
		retain := func(b broker, to, body string) {
			m := text(to, body)
			m.Retain = true
			b.publish(m)
		}
		retain(near, "mqtt://up/old", "before")
		retain(far, "mqtt://down/old", "theirs")
		line := lineTo(t, far.address(w.listener))
		near.reload(w.bridge(line.Addr(), "out: ['mqtt://up/#'], in: ['mqtt://down/#']"))
		near.status("has both", func(s bridge.Status) bool { return s.Received == 1 && s.Sent == 1 && s.Pending == 0 })
		retain(far, "mqtt://down/new", "live")
		near.status("has the live one", func(s bridge.Status) bool { return s.Received == 2 })
		far.until("it is confirmed", func() bool {
			var totals actors.Totals
			far.actors().AddTotals(&totals)
			return totals.Pending == 3
		})
		line.set(false)
		near.status("is back", func(s bridge.Status) bool { return s.Failures > 0 && s.State == bridge.Up })
		retain(near, "mqtt://up/new", "after")
		far.holds(everything, "theirs", "before", "live", "after")
		far.send("mqtt://down/end", "end")
		near.status("has had no retained message again", func(s bridge.Status) bool { return s.Received == 3 })
		for _, b := range []broker{near, far} {
			if page := must(b.actors().BrowseRetained(t.Context(), "", nil, 10)); len(page.Messages) != 4 {
				t.Errorf("a broker retains %d messages, want 4", len(page.Messages))
			}
		}
	})
}

func TestWhatIsRefusedForGoodIsDeadLetteredAndCanBeRetried(t *testing.T) {
	each(t, everyWay, func(t *testing.T, w way) {
		far := start(t, watchAll+"rules: [{deny: write, mqtt: up/secret}]")
		near := start(t, w.bridge(far.address(w.listener), "out: ['mqtt://up/#']"))
		near.send("mqtt://up/a", "1")
		near.send("mqtt://up/secret", "2")
		near.send("mqtt://up/a", "3")
		if cause := causeOf(near.holds(dead, "2")[0]); !strings.HasPrefix(cause, "the bridge b could not send it: ") {
			t.Errorf("the cause is %q", cause)
		}
		far.holdsAtLeast(everything, "1", "3")
		far.reload(watchAll)
		must(near.actors().Retry(t.Context(), dead, "op", actors.Choice{All: true}))
		far.holdsAtLeast(everything, "1", "3", "2")
	})
}

func TestWhatIsTooLargeForEitherGroupIsDeadLetteredAndNoRateHoldsABridge(t *testing.T) {
	large := strings.Repeat("x", 2000)
	each(t, everyWay, func(t *testing.T, w way) {
		far := start(t, watchAll)
		const settings = "%slimits: {max_message_size: 1000, max_message_rate: 1}\n%s"
		near := start(t, settings, "subscribers: [{client_id: c, name: all, mqtt: down}]\n", w.bridge(far.address(w.listener), "in: ['mqtt://down']"))
		near.awaitUp()
		far.send("mqtt://down", append([]string{large}, numbers(0, 100)...)...)
		near.holdsAtLeast(everything, numbers(0, 100)...)
		near.holds(dead, large)

		near.reload(w.bridge(far.address(w.listener), "out: ['mqtt://up']"))
		near.awaitUp()
		far.reload(watchAll + "limits: {max_message_size: 1000}") // so the bridge has not been told
		near.send("mqtt://up", large+"out", "after it")
		near.holds(dead, large, large+"out")
		far.await(everything, "after it")
	})
}

func TestARefusalForNowIsTriedAgain(t *testing.T) {
	each(t, []way{overMQTT5, overOpenWire}, func(t *testing.T, w way) {
		far := start(t, watchAll+"policies: [{topic: '>', max_count: 2, when_full: refuse}]")
		near := start(t, w.bridge(far.address(w.listener), "out: ['mqtt://up/#'], max_in_flight: 1"))
		near.send("mqtt://up/a", numbers(0, 5)...)
		near.status("keeps trying", func(s bridge.Status) bool { return s.Failures > 6 })
		far.reload(watchAll)
		far.holds(everything, numbers(0, 5)...)
	})
}

func TestAFullGroupHoldsWhatComesInAndStillSends(t *testing.T) {
	each(t, []way{overMQTT5, overOpenWire}, func(t *testing.T, w way) {
		far := start(t, "subscribers: [{client_id: c, name: all, mqtt: up}]")
		const settings = "subscribers: [{client_id: c, name: all, mqtt: down}]\npolicies: [{subscriber: 'c:all', max_count: %d}]\n%s"
		keys := w.bridge(far.address(w.listener), "out: ['mqtt://up'], in: ['mqtt://down']")
		near := start(t, settings, 1, keys)
		near.awaitUp()
		var large []string
		for _, number := range numbers(0, 12) { // more than a link holds
			large = append(large, number+strings.Repeat(".", 1<<20))
		}
		far.send("mqtt://down", large...)
		near.status("has brought in all that fits", func(s bridge.Status) bool { return s.Received == 1 })
		near.send("mqtt://up", "past them")
		near.awaitEmpty()
		far.holds(everything, "past them")
		near.reload(settings, 100, keys)
		near.status("has brought in the rest", func(s bridge.Status) bool { return s.Received >= 12 })
		near.holdsAtLeast(everything, large...)
	})
}

func TestWhatTheGroupRefusesForGoodIsDeadLettered(t *testing.T) {
	t.Parallel()
	far := start(t, "")
	near := start(t, watchAll+overMQTT5.bridge(far.address(config.MQTT), "in: [{pattern: 'mqtt://#', remote_prefix: x/}]"))
	near.awaitUp()
	far.send("mqtt://x/$SYS/forged", "1")
	far.send("mqtt://x/fine", "2")
	near.holds(everything, "2")
	if cause := causeOf(near.holds(dead, "1")[0]); !strings.Contains(cause, "could not bring it in") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestOpenWireKeepsBodiesAndPropertiesOnTheWayThereAndBack(t *testing.T) {
	t.Parallel()
	far := start(t, "")
	near := start(t, overOpenWire.bridge(far.address(config.OpenWire), "out: ['queue://there.>'], in: [{pattern: 'queue://there.>', local_prefix: back.}]"))
	items := message.Properties{{Name: "n", Value: message.LongValue(-7)}, {Name: "flag", Value: message.BoolValue(true)}}
	m := text("queue://there.x", "")
	m.Kind, m.Encoding, m.Body, m.Priority, m.Expires = message.MapBody, message.OpenWireData, javadata.AppendMap(nil, items, javadata.ModifiedUTF8), 7, 9e12
	m.Headers = &message.Headers{SenderID: "ID:app:1:1:5", CorrelationID: "c", Type: "t", GroupID: "g", ReplyTo: message.QueueNamed("answers"), Properties: items}
	want := m.Clone()
	near.publish(m)
	got := near.await("back.there.x", string(want.Body))[0]
	got.Headers.Properties.Delete("ActorMQBridges")
	want.ID, want.To, want.Timestamp, want.Headers.Native = got.ID, got.To, m.Timestamp, got.Headers.Native
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v\nwant %+v with %+v", got, got.Headers, want, want.Headers)
	}
}

func TestAPatternDoesNotLeadABridgeToItsOwnDeadLetters(t *testing.T) {
	t.Parallel()
	far := start(t, "rules: [{deny: write, queue: secret}]")
	near := start(t, overOpenWire.bridge(far.address(config.OpenWire), "out: ['queue://>']"))
	near.send("queue://secret", "1")
	near.holds(dead, "1")
	near.send("queue://open", "2")
	far.holds("open", "2")
	near.awaitEmpty()
	near.holds(dead, "1")
}

func TestAChangedBridgeKeepsItsBacklogAndEndsItsOldSubscriptions(t *testing.T) {
	each(t, everyWay, func(t *testing.T, w way) {
		far := start(t, watchAll)
		line := lineTo(t, far.address(w.listener))
		near := start(t, w.bridge(line.Addr(), "out: ['mqtt://up/#'], in: ['mqtt://old']"))
		near.awaitUp()
		line.set(true)
		near.send("mqtt://up/a", "kept")
		near.reload(w.bridge(far.address(w.listener), "out: ['mqtt://up/a'], in: ['mqtt://new']"))
		far.holds(everything, "kept")
		near.awaitEmpty()
		var filters []string
		for info := range far.actors().Backlogs(actors.Subscribers, nil) {
			for _, f := range info.ListFilters() {
				if info.Locate() != everything {
					filters = append(filters, f.Destination)
				}
			}
		}
		if fmt.Sprint(filters) != "[topic://new]" {
			t.Errorf("the other broker keeps %v", filters)
		}
	})
}

func TestARemovedBridgesBacklogWaitsForItsReturn(t *testing.T) {
	t.Parallel()
	far := start(t, watchAll)
	line := lineTo(t, far.address(config.MQTT))
	line.set(true)
	keys := overMQTT5.bridge(line.Addr(), "out: ['mqtt://up']")
	near := start(t, keys)
	near.send("mqtt://up", "before")
	near.reload("")
	near.send("mqtt://up", "meanwhile")
	near.restart()
	line.set(false)
	near.reload(keys)
	near.send("mqtt://up", "after")
	far.holds(everything, "before", "after")
	near.awaitEmpty()
	if near.reload(""); len(near.Bridges.Statuses(near.actors())) > 0 {
		t.Error("it is still listed")
	} else if _, err := near.actors().Backlog("subscription://$bridge/b"); err == nil {
		t.Error("its empty backlog is still there")
	}
}

func TestTLSAndALoginAreUsedAndThePasswordIsNeverShown(t *testing.T) {
	authority := testcert.Authority(t)
	server, client := authority.Issue(t, "far"), authority.Issue(t, "near")
	each(t, []way{{"mqtt", "mqtts", "", config.MQTT}, {"openwire", "ssl", "", config.OpenWire}}, func(t *testing.T, w way) {
		far := start(t, watchAll+"users: {u: {password: right-secret}}\nlisteners: [{protocol: %s, address: '127.0.0.1:0', tls: {cert: %s, key: %s, client_ca: %s}}]",
			w.listener, server.CertFile, server.KeyFile, authority.CertFile)
		var address string
		for _, port := range far.Ports {
			if strings.Contains(strings.ToLower(port.String()), "tls") {
				address = port.Address.String()
			}
		}
		identity := fmt.Sprintf("out: ['mqtt://up'], tls: {server_name: localhost, cert: %s, key: %s", client.CertFile, client.KeyFile)
		near := start(t, w.bridge("u:right-secret@"+address, identity+"}"))
		near.send("mqtt://up", "1")
		near.status("distrusts it", func(s bridge.Status) bool { return strings.Contains(s.LastError, "unknown authority") })
		identity += ", ca: " + authority.CertFile + "}"
		near.reload(w.bridge("u:wrong-secret@"+address, identity))
		s := near.status("is refused", func(s bridge.Status) bool { return strings.Contains(s.LastError, "refused the login") })
		near.reload(w.bridge("u:right-secret@"+address, identity))
		far.holds(everything, "1")
		shown := fmt.Sprint(s, near.logs.All(), must(near.Directory.Group("default")).State().Redacted())
		if strings.Contains(shown, "-secret") {
			t.Errorf("a password is in %s", shown)
		}
	})
}

func TestWhatWaitsOnTheOtherSideForAnEntryThatIsGoneIsDeadLettered(t *testing.T) {
	t.Parallel()
	far := start(t, "")
	line := lineTo(t, far.address(config.MQTT))
	near := start(t, overMQTT5.bridge(line.Addr(), "in: ['mqtt://old']"))
	near.awaitUp()
	line.set(true)
	far.send("mqtt://old", "left behind")
	near.reload(overMQTT5.bridge(far.address(config.MQTT), "in: ['mqtt://new']"))
	if cause := causeOf(near.holds(dead, "left behind")[0]); !strings.Contains(cause, "covers it any more") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestATopicAtWhichABrokerMayHangUpIsDeadLetteredWhateverThePolicy(t *testing.T) {
	t.Parallel()
	far := start(t, watchAll)
	near := start(t, "policies: [{subscriber: '*', retry_on_reject: true}]\n"+overMQTT5.bridge(far.address(config.MQTT), "out: ['mqtt://#']"))
	near.send("mqtt://a\tb", "1")
	near.send("mqtt://a", "2")
	near.holds(dead, "1")
	far.holds(everything, "2")
}

func TestARaisedQoSReachesAResumedSession(t *testing.T) {
	t.Parallel()
	far := start(t, "")
	near := start(t, watchAll+overMQTT3.bridge(far.address(config.MQTT), "in: [{pattern: 'mqtt://t', qos: 0}]"))
	near.awaitUp()
	near.reload(watchAll + overMQTT3.bridge(far.address(config.MQTT), "in: ['mqtt://t']"))
	far.until("it has subscribed again", func() bool {
		for info := range far.actors().Backlogs(actors.Subscribers, nil) {
			return info.ListFilters()[0].QoS == 1
		}
		return false
	})
}
