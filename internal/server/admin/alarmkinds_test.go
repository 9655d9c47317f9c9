package admin

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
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
		if !strings.Contains(manual, "`"+kind.name+"`") {
			t.Errorf("the manual does not list %s", kind.name)
		}
	}
	slices.Sort(described)
	if slices.Sort(raised); !slices.Equal(raised, described) {
		t.Errorf("the kinds are %q, and openapi.yaml has %q", raised, described)
	}
}
