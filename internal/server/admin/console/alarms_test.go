//go:build interop

package console_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"actormq/sim/wire"
)

// device connects over MQTT, and subscribes at QoS 1.
func (s *site) device(login wire.Login, filters ...string) {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.broker.MQTT)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	packets := wire.AppendConnect(nil, login)
	for i, filter := range filters {
		packets = wire.AppendSubscribe(packets, uint16(i+1), filter, 1)
	}
	if _, err := conn.Write(packets); err != nil {
		s.t.Fatal(err)
	}
}

func TestInteropAnAlarmLeadsToItsCauseAndItsCure(t *testing.T) {
	t.Parallel()
	const markup = `<b id="made">&amp;?#=+`
	eachSite(t, `
debug_faults: true
groups: {default: {allow_anonymous: true, quota: {max_disk: 40KiB}, policies: [{queue: "orders.>", max_count: 2}]}}`, func(t *testing.T, s *site) {
		const queue = "orders." + markup
		shop := connect(t, s.broker, "client-id:shop"+markup)
		shop.sendNumbered("/queue/"+queue, 2)
		shop.send("/queue/poison", "one")
		connect(t, s.broker).reject("poison", 1)
		shop.write("SEND", "third", "destination:/queue/"+queue, "persistent:true", "receipt:r")

		b := s.open(adminName, adminPassword)
		shows := func(path ...part) {
			t.Helper()
			b.see(path...)
			if evaluate[bool](b, `Boolean(document.querySelector("#made"))`) {
				t.Fatalf("markup became elements where the page shows %q", path)
			}
		}
		const cause = "queue://" + queue + " holds 2 messages, and its max_count is 2 messages"
		shows(at("a.alarm", cause), at(".detail", "purge its messages"))
		b.click(at("a.alarm", cause))
		shows(at(".card", "From the policy for queue orders.>"), at(".limit", "2 of 2"))
		b.see(at(".facts", "Producers wait"))
		b.click(at(".hold", cause), link("shop"+markup))
		b.see(at("h1", "shop"), at(".badge", "held"))
		shows(at(".hold", cause))
		b.click(at(".hold", ""), link("The full backlog"))
		b.click(at(".hold", ""), link("The policies"))
		b.see(at("main", "orders.>"), at("nav [aria-current]", "Policies"))
		s.call("POST /messages/purge?address="+url.QueryEscape(queue), "")
		shop.read("RECEIPT")

		shop.send("/queue/bulk", strings.Repeat("x", 25<<10))
		shop.write("SEND", strings.Repeat("x", 25<<10), "destination:/queue/bulk", "persistent:true")
		b.goTo("Overview")
		b.click(at("a.alarm", "its quota max_disk is 40 KiB"))
		b.see(at("main nav [aria-current]", "Quotas"))

		b.goTo("Overview")
		b.click(at(".tiles div", "Scheduled"), link("0"))
		b.see(at("h1", "Scheduled"))
		b.goTo("Overview")
		b.click(at(".tiles div", "Dead letters"), link("1"))
		b.see(row("ActiveMQ.DLQ"))
		b.miss(row("bulk"))

		var filters []string
		for i := range 25 {
			filters = append(filters, fmt.Sprintf("room/%02d/+", i))
		}
		s.device(wire.Login{ClientID: "Stored"}, filters...)
		s.device(wire.Login{ClientID: "clean", Clean: true}, "news")
		b.visit("client?name=Stored")
		b.click(at("summary", "5 more"))
		b.see(at(".filters li", "room/24/+ QoS 1"))
		s.call("PATCH /backlog?address=session://Stored", `{"paused": true}`)
		b.see(at("h1 .badge", "paused"))
		b.see(at(".callout", "paused deliveries"), link("session://Stored"))
		b.click(button("Disconnect"))
		b.see(dialog, at("p", "will be delivered again"))
		b.visit("client?name=clean")
		b.see(at(".filters", "news"))
		b.click(button("Disconnect"))
		b.see(dialog, at("p", "Its session ends with the connection"))
		b.miss(dialog, at("p", "delivered again"))
		b.press(kb.Escape)

		refused := connect(t, s.broker)
		refused.write("SUBSCRIBE", "", "id:1", "destination:/queue/"+markup, "selector:((")
		refused.read("ERROR")
		b.goTo("Clients")
		b.click(link("Refusals"))
		shows(row("subscription · /queue/" + markup))

		b.visit("actors?search=SHOP")
		shows(row("STOMP connection"), link("shop"+markup))
		b.click(row("STOMP connection"), button("Crash"))
		shows(dialog, at("p", "Nothing replaces it"))
	})
}
