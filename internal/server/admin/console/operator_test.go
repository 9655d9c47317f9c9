//go:build interop

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"actormq/internal/testkit/brokertest"
)

func TestInteropOperatorFindsWhoHoldsTheDisk(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	archiver := connect(t, broker, "client-id:archiver")
	archiver.subscribeDurably("readings.>", "all")
	archiver.leave()
	sender := connect(t, broker, "client-id:meter")
	sender.send("/queue/orders", "small")
	sender.send("/topic/readings.north", `{"serial":12345678901234567890,"ok":true}`, "correlation-id:first", "unit:kWh")
	for range 20 {
		sender.send("/topic/readings.south", strings.Repeat("x", 50_000))
	}

	b := open(t, broker.URL())
	b.click(at(".holders li:first-child", "no consumer"), link("archiver"))
	b.see(at("h1", "offline"))
	b.see(at(".tiles div", "Pending"), at(".value", "21"))

	b.click(row("correlation first"), link("ID:"))
	b.see(at("pre", "{\n  \"serial\": 12345678901234567890,\n  \"ok\": true\n}"))
	b.see(row("unit"), at("td", "kWh"))
	b.click(button("Hex"))
	b.see(at("pre", `000000  7b 22 73 65 72 69 61 6c  22 3a 31 32 33 34 35 36  {"serial":123456`))
	b.click(button("Text"))
	b.see(at("pre", `{"serial":12345678901234567890,"ok":true}`))

	b.click(at("main", ""), link("Trace"))
	b.see(at(".story", "meter"), at(".fates li", "waiting"), link("archiver"))

	b.goTo("Clients")
	b.click(at("tbody tr:first-child", "offline"), link("archiver"))
	b.see(at("section", "Last disconnect"), at("dt", "Reason"))
	b.click(row("readings.>"), link("See messages"))
	b.click(at("main > header", ""), button("Delete"))
	b.see(dialog, at("p", "21 pending messages"))
	b.confirm("Delete", "Deleted archiver")
	b.see(text("No durable subscribers yet"))

	b.goTo("Disk")
	b.see(row("orders"))
	b.miss(row("archiver"))
}

func TestInteropOperatorRetriesDeadLetters(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	for queue, count := range map[string]int{"orders": 3, "invoices": 2} {
		app := connect(t, broker)
		app.sendNumbered("/queue/"+queue, count)
		app.reject(queue, count)
	}

	b := open(t, broker.URL())
	b.click(at(".alarms", ""), link("ActiveMQ.DLQ"))
	b.click(row("orders"), at("input", ""))
	b.click(button("Retry 1 selected"))
	b.confirm("Retry", "Retried 1 message.")

	b.click(button("Retry all"))
	b.fill("[name=origin]", "invoices")
	b.confirm("Retry", "Retried 2 messages.")
	b.miss(row("invoices"))

	b.click(row("message 2."), link("ID:"))
	b.see(at(".callout", "Dead letter."))
	b.click(button("Retry"))
	b.click(dialog, button("Retry"))
	b.see(at("h1", "ActiveMQ.DLQ"))
	b.miss(row("message 2."))

	b.click(button("Retry all"))
	b.click(dialog, button("Retry"))
	b.see(text("No messages are waiting"))
	b.goTo("Queues")
	b.seeFigure("orders", "Pending", "3")
	b.seeFigure("invoices", "Pending", "2")
	b.seeFigure("ActiveMQ.DLQ", "Dequeued", "5")
}

func TestInteropOperatorWatchesACrashedActorReturn(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, "--debug-faults")
	app := connect(t, broker)
	app.sendNumbered("/queue/orders", 3)
	for n := range 30 {
		app.send(fmt.Sprintf("/queue/q%02d", n), "one")
	}

	b := open(t, broker.URL()+"/#/actors")
	b.click(button("queues"))
	b.see(row("orders"))
	b.click(row("queues"), button("Next"))
	b.see(row("q29"))
	b.miss(row("orders"))
	b.fill(".search", "orders")
	b.miss(row("connections"))
	b.seeFigure("orders", "Restarts", "0")
	b.click(row("orders"), button("Crash"))
	b.confirm("Crash", "Crashed /groups/default/queues/orders.")
	b.seeFigure("orders", "Restarts", "1")
	b.seeFigure("orders", "State", "idle")
	b.see(row("orders"), at(`[data-title="Last failure"] time`, ""))

	app.send("/queue/orders", "after the crash")
	b.goTo("Queues")
	b.seeFigure("orders", "Pending", "4")
}

func TestInteropOperatorManagesAQueue(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	b := open(t, broker.URL()+"/admin/queues.jsp")
	b.see(text("No queues yet"))
	b.click(button("Create a queue"))
	b.press("orders" + kb.Enter)
	b.seeFigure("orders", "Pending", "0")

	b.click(button("Create a queue"))
	b.press("orders" + kb.Enter)
	b.see(dialog, at("[role=alert]", "in use"))
	b.press(kb.Escape)

	b.click(row("orders"), button("Send"))
	b.fill("[name=body]", "by hand")
	b.click(dialog, at("summary", ""))
	b.fill("[name=properties]", "weight=12\ncode=007")
	b.confirm("Send", "Sent ID:")
	connect(t, broker).sendNumbered("/queue/orders", 120)
	b.seeFigure("orders", "Enqueued", "121")
	b.click(row("orders"), button("Pause"))
	b.see(row("orders"), at(".badge", "paused"))

	b.click(link("orders"))
	b.click(button("Next"))
	b.see(row("message 50."))
	b.click(button("Next"))
	b.click(row("message 120."), link("ID:"))
	b.see(at("pre", "message 120."))
	evaluate[bool](b, "history.back(), true")
	b.see(text("Page 3"))
	b.click(button("Previous"))
	b.see(row("message 50."))

	b.fill("[name=selector]", "weight >")
	b.press(kb.Enter)
	b.see(text("The messages cannot be listed"))
	b.fill("[name=selector]", "weight > 10 AND code = '007'")
	b.press(kb.Enter)
	b.see(row("by hand"))
	b.click(button("Move 1 matching"))
	b.fill("[name=to]", "parked")
	b.confirm("Move", "Moved 1 message.")
	b.fill("[name=selector]", "n = '7' OR n = '8'")
	b.press(kb.Enter)
	b.see(row("message 8."))
	b.click(at("th input", "Select all"))
	b.click(button("Delete 2 selected"))
	b.confirm("Delete", "Deleted 2 messages.")

	// Enter must not be enough to destroy anything.
	b.click(button("Purge"))
	b.press(kb.Enter)
	b.miss(dialog)
	b.click(button("Purge"))
	b.confirm("Purge", "Purged 118 messages.")
	b.click(at("main > header", ""), button("Delete"))
	b.confirm("Delete", "Deleted orders.")
	b.seeFigure("parked", "Pending", "1")
	b.miss(row("orders"))
}

func TestInteropOperatorManagesTopicsAndClients(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	b := open(t, broker.URL()+"/#/subscribers")
	b.click(button("Create a subscriber"))
	b.press("billing\tall\tfleet.>" + kb.Enter)
	b.seeFigure("billing", "Pending", "0")

	b.goTo("Retained")
	b.click(button("Retain a message"))
	b.fill("[name=name]", "fleet/van-7")
	b.fill("[name=body]", "parked")
	b.confirm("Send", "Sent ID:")
	b.see(row("fleet/van-7"), at("code", "parked"))

	b.goTo("Topics")
	b.seeFigure("fleet.van-7", "Enqueued", "1")
	b.click(row("fleet.van-7"), link("retained"))
	b.click(button("Clear"))
	b.confirm("Clear", "Cleared")
	b.see(text("No retained messages"))

	b.goTo("Topics")
	b.click(button("Create a topic"))
	b.press("news" + kb.Enter)
	b.click(row("news"), button("Delete"))
	b.confirm("Delete", "Deleted news.")
	b.miss(row("news"))

	b.goTo("Subscribers")
	b.seeFigure("billing", "Pending", "1")

	connect(t, broker, "client-id:van-7")
	b.goTo("Clients")
	b.click(link("van-7"))
	b.click(button("Disconnect"))
	b.confirm("Disconnect", "Disconnected van-7.")
	b.see(at("h1", "offline"))
	b.see(at("section", "Last disconnect"), at("dd", "operator"))

	connect(t, broker, "client-id:van-7").write("SEND", "", "destination:/topic/$SYS.<b>")
	b.see(at("section", "Refused"), row("Not authorized to send to topic://$SYS.<b>"))
}

func TestInteropDeleteTakesOnlyTheMessageThatWasShown(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	app := connect(t, broker)
	app.send("/queue/orders", "shown")

	b := open(t, broker.URL()+"/#/browse?address=orders")
	b.click(row("shown"), link("ID:"))
	b.see(at("pre", "shown"))
	b.click(at("main > header", ""), button("Delete"))
	b.see(dialog)
	if !evaluate[bool](b, `fetch("api/v1/backlog?address=orders", {method: "DELETE"}).then((response) => response.ok)`) {
		t.Fatal("the queue was not deleted")
	}
	app.send("/queue/orders", "another")
	b.click(dialog, button("Delete"))
	b.see(dialog, at("[role=alert]", "has left already"))
	b.press(kb.Escape)
	b.see(at("[role=alert]", "message has left"))
	b.miss(at("pre", "another"))
	b.goTo("Queues")
	b.seeFigure("orders", "Pending", "1")
}
