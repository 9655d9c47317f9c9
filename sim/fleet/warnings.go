package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/sim/history"
)

// Warnings lists the parts of the scenario that have had no effect, as happens when a name is misspelt.
func (f *Fleet) Warnings() (warnings []string) {
	for _, g := range f.groups {
		warnings = append(warnings, g.warnings()...)
	}
	for i := range f.scenario.Faults {
		if spec := &f.scenario.Faults[i]; !f.tookEffect[&spec.Timing] && (f.simulated != nil || !spec.Kind.OfBroker()) {
			warnings = append(warnings, fmt.Sprintf("fault %d, %s, never happened", i+1, spec.Kind))
		}
	}
	return warnings
}

func (g *group) warnings() (warnings []string) {
	f := g.fleet
	for _, class := range g.Classes() {
		for i := range class.Subscribe {
			if spec := &class.Subscribe[i]; !f.arrivals.entries[spec] && !g.leavesOut(spec) {
				warnings = append(warnings, fmt.Sprintf("%s/%s never got a message from %s", g.Name, class.Name, spec.Name()))
			}
		}
	}
	for i := range g.Operator {
		if spec := &g.Operator[i]; !f.tookEffect[&spec.Timing] && f.simulated != nil {
			warnings = append(warnings, fmt.Sprintf("the operator of %s never got to %s %s", g.Name, spec.Kind, cmp.Or(spec.Queue, spec.On, "it")))
		}
	}
	for i := range g.settings.Policies {
		if p := &g.settings.Policies[i]; p.Subscriber == "" && !g.uses(p) {
			warnings = append(warnings, fmt.Sprintf("the policy of %s for %s covers nothing; policies spell a/# as a.>", g.Name, p.Queue+p.Topic))
		}
	}
	return warnings
}

// uses reports whether a policy covers any queue or any subscription to a topic.
func (g *group) uses(p *actors.Policy) bool {
	if p.Queue != "" {
		return slices.ContainsFunc(g.queues, func(q *history.Subscription) bool { return message.Matches(p.Queue, message.SwapMQTT(q.To.Queue)) })
	}
	return slices.ContainsFunc(g.clients, func(c *client) bool {
		return slices.ContainsFunc(c.consumers, func(r *consumer) bool { return r.topic != nil && p.Covers(r.pattern()) })
	})
}
