package admin_test

import (
	"fmt"
	"net/http"
	"testing"

	"actormq/internal/server/admin"
)

func TestTheTraceIsAskedAsOperatorsType(t *testing.T) {
	b := start(t, "")
	b.away("sensor", "cmd/sensor")
	older, newer := b.send(to("mqtt://cmd/sensor"), "1"), b.send(to("mqtt://cmd/sensor"), "2")
	b.send(to("mqtt://cmds/sensor"), "misspelt")

	for _, destination := range []string{"mqtt://cmd/sensor", " cmd/sensor ", "/topic/cmd.sensor", "TOPIC://cmd.*", "mqtt://cmd/#"} {
		same(t, destination, b.fates("client", "sensor ", "destination", destination), "waiting session://sensor, waiting session://sensor")
	}
	same(t, "from it", b.fates("client", "sensor", "direction", "from"), "")
	page := get[admin.Trace](b, "/trace", "client", "sensor", "direction", "to", "limit", "2")
	same(t, "the first page", fmt.Sprint(page.Items[0].Fates[0].State, page.Items[1].ID, page.Filters[0].MQTT), "unrouted"+newer+"cmd/sensor")
	same(t, "how far it sees", page.Since > 0 && page.Since <= page.Items[1].At && !page.Forgotten, true)
	page = get[admin.Trace](b, "/trace", "client", "sensor", "direction", "to", "limit", "2", "cursor", page.Next)
	same(t, "the last page", fmt.Sprint(len(page.Items), page.Items[0].ID, page.Next, page.Complete), "1"+older+"true")

	for _, query := range []string{"", "client=a&cursor=zz", "client=a&cursor=00", "client=a&direction=up", "id=a&direction=to"} {
		b.expect(http.StatusBadRequest, "GET /api/v1/trace?"+query, "")
	}
}
