//go:build interop

package console_test

import "testing"

func TestInteropOperatorTracesWhatADeviceMissed(t *testing.T) {
	t.Parallel()
	const markup = "<img src=x onerror=alert(1)>"
	eachSite(t, "", func(t *testing.T, s *site) {
		for _, id := range []string{"sensor", "other"} {
			device := connect(t, s.broker, "client-id:"+id)
			device.subscribeDurably("commands.>", "all")
			device.leave()
		}
		backend := connect(t, s.broker, "client-id:backend")
		backend.send("/topic/commands.all", "x", "correlation-id:oldest")
		backend.sendNumbered("/topic/commands.all", 50)
		backend.send("/topic/command.sensor", "x", "correlation-id:"+markup)

		b := s.open(adminName, adminPassword)
		b.goTo("Trace")
		b.fill("[name=client]", "sensor ")
		b.click(at(".question", ""), button("Trace"))
		b.see(at(".story:first-child", "correlation "+markup), at(".fates li", "matched nothing"))
		b.see(at(".reach", "when the group was loaded"), at("code", "commands.>"))
		b.see(at(".story:nth-child(2)", "1 other copy is not shown"), at(".fates li", "waiting"), link("sensor"))
		b.miss(at(".fates li", "other"))
		b.miss(at("main img", ""))
		b.miss(at(".story", "correlation oldest"))
		b.click(button("Older"))
		b.see(at(".story:last-child", "correlation oldest"))
		b.click(button("Newer"))
		b.see(at(".story:first-child", "matched nothing"))

		// A new question starts at the newest again.
		b.click(button("Older"))
		b.fill("[name=destination]", "mqtt://command/sensor")
		b.click(at(".question", ""), button("Trace"))
		b.see(at(".story:only-child", "matched nothing"))
		b.screenshots("trace-missed")

		s.call("DELETE /backlog?address=subscription://sensor:all", "")
		b.visit("trace?client=sensor&direction=to&correlation_id=oldest")
		b.see(at(".story", "correlation oldest"), at(".fates li", "admin deleted"))
		b.screenshots("trace-deleted")
		b.visit("trace?client=sensor&direction=from")
		b.see(text("The trace knows of no such message"))
		b.visit("trace?client=sensor&cursor=nonsense")
		b.see(at("[role=alert]", "not a cursor"))
	})
}
