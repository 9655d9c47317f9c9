package admin

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"actormq/actors"
)

func TestEveryKindOfAlarmHasACureAndAPage(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		t.Fatal(err)
	}
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	_, manual, _ := strings.Cut(read("../../../docs/operations.md"), "\n## Alarms\n")
	pages, sections := read("console/static/main.js"), read("console/static/pages/group.js")
	var described, raised []string
	for _, name := range spec.Components.Schemas["Alarm"].Value.Properties["kind"].Value.Enum {
		described = append(described, fmt.Sprint(name))
	}
	for _, kind := range alarmKinds {
		raised = append(raised, kind.name)
		link := kind.page(&Alarm{Group: "g", Address: "queue://a&b", Client: "a&b"})
		if !strings.HasSuffix(kind.cure, ".") || !strings.HasPrefix(link, "#/") || strings.Contains(link, "a&b") {
			t.Errorf("%s has the cure %q, at %q", kind.name, kind.cure, link)
		}
		page, query, _ := strings.Cut(strings.TrimPrefix(link, "#/"), "?")
		_, section, _ := strings.Cut(query, "show=")
		if !strings.Contains(pages, `["`+page+`", `) || section != "" && !strings.Contains(sections, `["`+section+`", `) {
			t.Errorf("%s leads to %s, which the console does not have", kind.name, link)
		}
		if !strings.Contains(manual, "`"+kind.name+"`") {
			t.Errorf("the manual does not list %s", kind.name)
		}
	}
	slices.Sort(described)
	if slices.Sort(raised); !slices.Equal(raised, described) {
		t.Errorf("the kinds are %q, and openapi.yaml has %q", raised, described)
	}
}

func TestAHoldAtTheDiskGivesItsUseOnlyWhereThatIsKnownAndAllowed(t *testing.T) {
	for store, want := range map[*StoreInfo]string{
		{Usage: 1, FreeBytes: 1 << 20, State: "full"}: "the disk has no room, at 100% of its limit with 1.0 MiB free.",
		{Usage: 0.1, State: "ok", Node: "n0"}:         "the disk has no room.", // that of the others is full
		nil:                                           "the disk has no room.",
	} {
		hold := actors.HoldInfo{Scope: "disk", Producers: 1, Waiting: []actors.Waiter{{Client: "app"}}}
		if explainHold(&hold, store); hold.Text != "A limit is holding back 1 producer (app): "+want || hold.Link != "#/disk" {
			t.Errorf("with %+v: %q, at %q", store, hold.Text, hold.Link)
		}
	}
}

func TestAStuckConsumersCureFollowsItsCause(t *testing.T) {
	for want, b := range map[string]actors.BacklogInfo{"Disconnect": {InFlight: 1}, "max_deliveries": {InFlight: 1, Retrying: 1}, "selectors": {}} {
		found := newAlarms(time.UnixMilli(1).Add(patience))
		b.Pending, b.Consumers = 1, 1
		found.checkBacklog(&b, trend{stillSince: 1})
		if all, _ := found.list(); len(all) != 1 || !strings.Contains(all[0].Cure, want) {
			t.Errorf("no alarm advises %q: %+v", want, all)
		}
	}
}
