package admin

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"actormq/actors"
)

// namedWaiters is how many of those that wait at a limit a sentence names.
const namedWaiters = 3

func (as *alarms) checkHold(h actors.HoldInfo, store *StoreInfo) {
	explainHold(&h, store)
	h.Waiting = h.Waiting[:min(len(h.Waiting), namedWaiters)]
	kind, alarm := heldAlarm, Alarm{Level: warning, Group: h.Group, Address: h.Address, Text: h.Text, Cure: h.Cure, Link: h.Link, Hold: &h}
	if alarm.weight = groupWeight + h.Producers + h.Scheduled; h.Producers == 0 {
		kind = overdueAlarm
	} else if h.Producers == 1 && h.Scheduled == 0 {
		alarm.Client = h.Waiting[0].Client
	}
	as.raise(kind, alarm)
}

func (r *request) explainHolds(holds []actors.HoldInfo) {
	for i := range holds {
		explainHold(&holds[i], r.store())
	}
}

// explainHold words a hold's cause and its cure. store is nil for an operator that may not see it.
func explainHold(h *actors.HoldInfo, store *StoreInfo) {
	subject := &Alarm{Group: h.Group, Address: h.Address}
	var cause string
	switch h.Scope {
	case "queue":
		has := "holds " + amount(h.Used, h.Unit)
		if h.Unit == "ms" {
			has = "has held its oldest message for " + amount(h.Used, h.Unit)
		}
		cause = fmt.Sprintf("%.200s %s, and its %s is %s, from the policy for %s", h.Address, has, h.Limit, amount(h.Max, h.Unit), strings.Replace(h.Policy, ":", "", 1))
		h.Cure, h.Link = "Consume, move or purge its messages, or change that policy's "+h.Limit+" or when_full.", toBacklog(subject)
	case "disk":
		cause, h.Cure, h.Link = "the disk has no room", cureForDisk, toDisk(subject)
		if store == nil {
			h.Cure = "Consume or purge the group's largest holders, or ask an admin of the broker for room."
		} else if store.Node == "" || store.State == "full" { // in a cluster it may be the disks of others
			h.Used, h.Max = int64(math.Round(100*store.Usage)), 100
			cause += fmt.Sprintf(", at %d%% of its limit with %s free", h.Used, Size(store.FreeBytes))
		}
	case "client":
		cause = fmt.Sprintf("it has used up the %s of each client, which is %s", h.Limit, amount(h.Max, h.Unit))
		h.Cure, h.Link = "Have it send less, or raise limits."+h.Limit+".", toSettings("quotas")(subject)
	default:
		cause = fmt.Sprintf("group %s has used up its quota %s, which is %s", h.Group, h.Limit, amount(h.Max, h.Unit))
		h.Cure, h.Link = "Have its clients send less, or raise quota."+h.Limit+".", toSettings("quotas")(subject)
		if h.Unit == "bytes" {
			cause = fmt.Sprintf("group %s keeps %s on disk, and its quota %s is %s", h.Group, Size(h.Used), h.Limit, Size(h.Max))
			h.Cure = "Consume or purge the group's largest holders, or raise quota." + h.Limit + "."
		}
	}
	h.Text = whoWaits(h) + ": " + cause + "."
}

func whoWaits(h *actors.HoldInfo) string {
	var producers, destinations []string
	for _, w := range h.Waiting {
		switch w.Kind {
		case "scheduled":
			destinations = append(destinations, fmt.Sprintf("%.80s", w.Destination))
		case "transaction":
			producers = append(producers, fmt.Sprintf("%.80s, in a transaction", w.Client))
		default:
			producers = append(producers, fmt.Sprintf("%.80s", cmp.Or(w.Client, "the broker")))
		}
	}
	some := func(count int64, noun string, names []string) string {
		if names = names[:min(len(names), namedWaiters)]; len(names) == 0 {
			return Count(count, noun)
		} else if int64(len(names)) < count {
			names = append(names, "…")
		}
		return Count(count, noun) + " (" + strings.Join(names, "; ") + ")"
	}
	var parts []string
	if h.Producers > 0 {
		parts = append(parts, some(h.Producers, "producer", producers))
	}
	if h.Scheduled > 0 {
		parts = append(parts, "the due scheduled messages of "+some(h.Scheduled, "destination", destinations))
	}
	return "A limit is holding back " + strings.Join(parts, " and ")
}

// amount writes a hold's limit or its use.
func amount(n int64, unit string) string {
	switch unit {
	case "messages":
		return Count(n, "message")
	case "messages/s":
		return Count(n, "message") + " a second"
	case "bytes":
		return Size(n)
	case "bytes/s":
		return Size(n) + " a second"
	case "ms":
		if d := time.Duration(n) * time.Millisecond; d >= 10*time.Second {
			return d.Round(time.Second).String()
		}
		return (time.Duration(n) * time.Millisecond).String()
	}
	return humanize.Comma(n)
}
