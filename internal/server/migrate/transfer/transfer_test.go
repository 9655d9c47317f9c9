package transfer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/server/migrate/kahadb"
	"actormq/internal/server/migrate/kahadb/kahadbtest"
)

var branchName = regexp.MustCompile("commit|rollback")

// recorder is a sink that keeps all.
type recorder struct {
	*Survey
	waiting  map[string][]*message.Message // by address, without those that a branch holds
	held     []string
	retained []string
	jobs     map[string]actors.ImportedTiming
	sentAt   map[string]int64
	sends    []string
}

func (r *recorder) Branch(_ string, sends []*message.Message) error {
	for _, m := range sends {
		r.sends = append(r.sends, string(m.Body)+" to "+m.To.String())
	}
	return nil
}

func (r *recorder) Message(stored actors.ImportedMessage) error {
	m := stored.Msg.Clone()
	m.Body = slices.Clone(m.Body)
	for _, c := range stored.Copies {
		address := r.Backlogs[c.Queue].Address
		if c.HeldBy != "" {
			r.held = append(r.held, string(m.Body)+" "+branchName.FindString(c.HeldBy))
		} else if r.waiting[address] = append(r.waiting[address], m); stored.Prioritized {
			slices.SortStableFunc(r.waiting[address], func(a, b *message.Message) int { return int(b.Priority) - int(a.Priority) })
		}
	}
	return nil
}

func (r *recorder) Retained(m *message.Message) error {
	r.retained = append(r.retained, m.To.Name+" "+string(m.Body))
	return nil
}

func (r *recorder) Job(m *message.Message, timing actors.ImportedTiming) error {
	r.jobs[m.To.Name], r.sentAt[m.To.Name] = timing, m.Timestamp
	return nil
}

func record(t *testing.T, data string) *recorder {
	t.Helper()
	source, err := kahadb.Open(t.Context(), kahadb.Options{Folders: []string{data}})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	r := &recorder{waiting: map[string][]*message.Message{}, jobs: map[string]actors.ImportedTiming{}, sentAt: map[string]int64{}}
	if r.Survey, err = Take(t.Context(), source, nil); err == nil {
		err = r.walk(t.Context(), r, new(kahadb.Findings), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func sorted(list []string) string { return strings.Join(slices.Sorted(slices.Values(list)), ", ") }

func TestEachFolderHoldsWhatActiveMQDeliveredFromIt(t *testing.T) {
	for _, fixture := range kahadbtest.Fixtures {
		t.Run(fixture, func(t *testing.T) {
			t.Parallel()
			r := record(t, kahadbtest.Unpack(t, fixture))
			same(t, "the findings", fmt.Sprint(r.Damage, r.Notes), "[] []")
			r.checkWaiting(t, kahadbtest.Delivered(t, fixture))
			r.checkJobs(t)
			same(t, "the retained messages", sorted(r.retained), "idle.state new")
			same(t, "what the branches hold", sorted(r.held), "in-2 commit, in-3 rollback, own-2 commit, own-3 rollback")
			same(t, "what one branch sends", sorted(slices.DeleteFunc(r.sends, func(s string) bool { return strings.HasPrefix(s, "rollback-1") })),
				"commit-1 to queue://Consumer.A.VirtualTopic.events, commit-1 to queue://Team.A.alerts, commit-1 to queue://audit, commit-1 to queue://xa.out, "+
					"commit-1 to topic://VirtualTopic.events, commit-1 to topic://alerts, commit-1 to topic://xa.topic")
			var filters []string
			noLocal := `, subscription://app:others quiet 1 true ""`
			if fixture == "5.17-legacy" { // OpenWire 6 does not store that
				noLocal = ""
			}
			for _, q := range r.plan.Queues {
				for _, f := range q.Filters {
					if f.MQTT || f.NoLocal || f.Selector != nil {
						filters = append(filters, fmt.Sprintf("%s %s %d %t %q", q.String(), f.To.Name, f.QoS, f.NoLocal, f.Selector.String()))
					}
				}
			}
			same(t, "the filters", sorted(filters),
				`session://idle idle.> 1 false "", session://meter.7 cmd.*.set 1 false "", session://meter.7 firmware.v1/2 2 false "", subscription://app:even prices 1 false "n % 2 = 0"`+noLocal)
		})
	}
}

func (r *recorder) checkWaiting(t *testing.T, delivered []string) {
	want := make(map[string][]string)
	for _, line := range delivered[:slices.Index(delivered, "prepared\tcommit")] {
		fields := strings.Split(line, "\t")
		if strings.HasPrefix(line, "session://") {
			want[fields[0]] = append(want[fields[0]], strings.Join(fields[1:], " "))
		} else {
			want[fields[0]] = append(want[fields[0]], strings.Join(append(fields[1:5:5], fields[7]), " "))
		}
	}
	want["session://idle"] = []string{"idle/cleared set", "idle/cleared ", "idle/state old", "idle/state new"}
	same(t, "the backlogs", len(r.waiting), len(want))
	for address, messages := range r.waiting {
		var got []string
		if strings.HasPrefix(address, "session://") { // only each topic has an order
			slices.SortStableFunc(messages, func(a, b *message.Message) int { return strings.Compare(a.To.Name, b.To.Name) })
		}
		for _, m := range messages {
			if strings.HasPrefix(address, "session://") {
				got = append(got, message.SwapMQTT(m.To.Name)+" "+string(m.Body))
			} else {
				got = append(got, fmt.Sprint(m.PublicID(), " ", m.Timestamp, m.Priority, m.Expires, m.To))
			}
		}
		same(t, address, strings.Join(got, "\n"), strings.Join(want[address], "\n"))
	}
}

func (r *recorder) checkJobs(t *testing.T) {
	const year = 365 * 24 * 3600_000
	same(t, "the jobs", len(r.jobs), 3)
	for name, delay := range map[string]int64{"later": 50 * year, "repeating": 40 * year} {
		same(t, "the minutes by which "+name+" is off", (r.jobs[name].Due-r.sentAt[name]-delay)/60_000, 0)
	}
	same(t, "the repeats after the next", r.jobs["repeating"].Repeat, 2)
	same(t, "the yearly job", r.jobs["yearly"].Cron+time.UnixMilli(r.jobs["yearly"].Due).UTC().Format(" Jan 2 15:04"), "0 3 1 1 * Jan 1 03:00")
}

func TestWhatActiveMQWrappedOrLeftOutIsRestored(t *testing.T) {
	properties := func(name string, value message.Value) []byte {
		return javadata.AppendMap(nil, message.Properties{{Name: name, Value: value}}, javadata.ModifiedUTF8)
	}
	const amqpText = "\x00\x53\x77\xa1\x05hello"
	native, expired, broken := kahadbtest.Numbered("amqp", 1, amqpText), kahadbtest.Numbered("DLQ", 2, ""), kahadbtest.Numbered("broken", 3, "")
	native.Properties, broken.Properties = properties(nativeProperty, message.BoolValue(true)), []byte{0, 0, 0, 1}
	expired.Properties, expired.Original = properties(message.OriginalExpiration, message.LongValue(5)), message.QueueNamed("orders")
	var j kahadbtest.Journal
	j.Add(native)
	j.Add(expired)
	j.Add(broken)
	r := record(t, j.Save(t))

	m := r.waiting["queue://amqp"][0]
	same(t, "the AMQP message", fmt.Sprint(m.Kind, " ", m.PublicID(), " ", strings.HasSuffix(string(m.Body), "hello")), fmt.Sprint(message.TextBody, " ID:old-1:1:1:1 true"))
	_, hasCause := r.waiting["queue://DLQ"][0].Head().Properties.Get(message.FailureCause)
	same(t, "the dead letter has a cause", hasCause, true)
	same(t, fmt.Sprint(r.Damage), len(r.Damage) == 1 && strings.HasPrefix(r.Damage[0].Problem, "a message for queue://broken is left out"), true)
}
