package mqtt

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/connectors/conn/conntest"
	"actormq/internal/base/host"
	"actormq/persistence/memstore"
)

// device sends and expects packets as frameOf spells them.
type device struct{ *conntest.Socket }

func serve(t *testing.T, settings actors.Settings) (*memstore.Store, string) {
	store := memstore.New(host.Real{})
	return store, conntest.Serve(t, New, store, settings)
}

func dial(t *testing.T, address string, specs ...string) device {
	return device{conntest.Dial(t, address)}.send(specs...)
}

func (d device) send(specs ...string) device {
	var data []byte
	for _, spec := range specs {
		data = append(data, frameOf(spec).bytes()...)
	}
	d.Send(data)
	return d
}

func (d device) next() (f frame, open bool) {
	d.T.Helper()
	for {
		f, size, err := split(d.In, largestPacketBytes)
		if err != nil {
			d.T.Fatal(err)
		}
		if d.In = d.In[size:]; size > 0 || !d.Fill() {
			return f, size > 0
		}
	}
}

// expect reads these packets. One that ends in "..." may go on.
func (d device) expect(specs ...string) device {
	d.T.Helper()
	for _, spec := range specs {
		start, mayGoOn := strings.CutSuffix(spec, "...")
		got, _ := d.next()
		if want := frameOf(start); got.first != want.first || !bytes.HasPrefix(got.body, want.body) || !mayGoOn && len(got.body) > len(want.body) {
			d.T.Fatalf("got %02x % x (%[2]q), want %s", got.first, got.body, spec)
		}
	}
	return d
}

func (d device) expectClose() {
	d.T.Helper()
	if f, open := d.next(); open {
		d.T.Fatalf("got %02x % x, want the connection closed", f.first, f.body)
	}
}

const (
	connectKeeper    = "10 'MQTT' 04 00 0000 'keeper'" // a persistent session
	connectPublisher = "10 'MQTT' 04 00 0000 'publisher'"
	connect5         = "10 'MQTT' 05 02 0000 00 ''"
	connack5         = "20 0000 ..."
)

func TestNoConfirmationComesBeforeItsSync(t *testing.T) {
	store, address := serve(t, actors.Settings{})
	keeper, publisher := dial(t, address), dial(t, address, connectPublisher).expect("20 0000")
	for _, step := range []struct {
		from            device
		request, answer string
		delivery        string
	}{
		{keeper, connectKeeper, "20 0000", ""},
		{keeper, "82 0001 't' 02", "90 0001 02", ""},
		{publisher, "32 't' 0007 61", "40 0007", "32 't' 0001 61"},
		{publisher, "34 't' 0008 62", "50 0008", "34 't' 0002 62"},
		{publisher, "62 0008", "70 0008", ""},
		{keeper, "50 0002", "62 0002", ""},
		{keeper, "a2 0002 't'", "b0 0002", ""},
		{publisher, "33 'retained' 0009 63", "40 0009", ""},
	} {
		step.from.SendUnanswered(store, frameOf(step.request).bytes())
		if step.from.expect(step.answer); step.delivery != "" {
			keeper.expect(step.delivery)
		}
	}
}

func TestQoS2HandshakesSurviveACrash(t *testing.T) {
	store, address := serve(t, actors.Settings{})
	keeper := dial(t, address, connectKeeper, "82 0001 't' 02").expect("20 0000", "90 0001 02")
	dial(t, address, connectPublisher, "34 't' 0008 61", "34 't' 0009 62").expect("20 0000", "50 0008", "50 0009")
	keeper.expect("34 't' 0001 61", "34 't' 0002 62").send("50 0001").expect("62 0001")

	address = conntest.Serve(t, New, store.Crash(), actors.Settings{})
	publisher := dial(t, address, connectPublisher, "3c 't' 0009 62", "62 0009").expect("20 0100", "50 0009", "70 0009")
	// The repeated PUBREC, which comes before its PUBLISH has gone out again, must release nothing.
	keeper = dial(t, address, connectKeeper, "50 0002").expect("20 0100", "62 0001", "3c 't' 0002 62")
	publisher.send("34 't' 0009 63").expect("50 0009")
	keeper.expect("34 't' 0003 63")
}

func TestPipelinedHandshakeLeavesNoMark(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	keeper := dial(t, address, connectKeeper, "82 0001 't' 00").expect("20 0000", "90 0001 00")
	for i, connack := range []string{"20 0000", "20 0100"} {
		dial(t, address, connectPublisher, fmt.Sprintf("34 't' 0001 0%d", i), "62 0001").expect(connack, "50 0001", "70 0001")
		keeper.expect(fmt.Sprintf("30 't' 0%d", i))
	}
}

func TestSubackComesBeforeTheRetainedMessage(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	keeper := dial(t, address, connectKeeper, "33 't' 0001 61").expect("20 0000", "40 0001")
	for range 50 {
		keeper.send("82 0002 't' 00").expect("90 0002 00", "31 't' 61")
	}
}

func TestMQTT31HasNoSessionPresentFlag(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	for range 2 {
		dial(t, address, "10 'MQIsdp' 03 00 0000 'old'").expect("20 0000")
	}
}

func TestABridgeGetsNoEchoAndSeesWhatIsRetained(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	bridge := dial(t, address, "10 'MQTT' 84 2e 0000 'bridge' '$SYS/broker/connection/bridge/state' '0'", "82 0001 't' 00", "32 't' 0002 61").expect("20 0000", "90 0001 00", "40 0002")
	dial(t, address, connectPublisher, "31 't' 62")
	bridge.expect("31 't' 62")
}

func TestRefusalsAreInEachDialect(t *testing.T) {
	_, address := serve(t, actors.Settings{Quota: actors.Quota{Subscriptions: 1}})
	dial(t, address, "10 'MQTT' 04 02 0000 ''", "82 0001 'a' 01 'b' 01").expect("20 0000", "90 0001 01 80")
	dial(t, address, connectKeeper).expect("20 0003").expectClose()
	dial(t, address, "10 'MQTT' 04 02 0000 ''", "32 '$SYS/x' 0001").expect("20 0000").expectClose()
	dial(t, address, connect5, "30 '$SYS/x' 00").expect(connack5, "e0 87 ...").expectClose()
	// No reason string for a client that wants none, or has no room for one.
	dial(t, address, "10 'MQTT' 05 02 0000 02 1700 'c'", "82 0001 00 'b' 01", "32 '$SYS/x' 0002 00").expect(connack5, "90 0001 00 97", "40 0002 87")
	dial(t, address, "10 'MQTT' 05 02 0000 05 2700000010 'c'", "00").expect(connack5, "e0 81 00").expectClose()
}

func TestAFailedSyncIsNotARefusal(t *testing.T) {
	store, address := serve(t, actors.Settings{})
	d := dial(t, address, connect5).expect(connack5)
	store.FailSyncs(net.ErrClosed)
	d.send("33 't' 0001 00 61").expect("e0 80 ...").expectClose()
}

func TestAliasesFromTheBroker(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	d := dial(t, address, "10 'MQTT' 05 02 0000 08 220001 2700000010 'c'", "82 0001 00 '+' 00").expect(connack5, "90 0001 00 00")
	// The first is too large for the client, so it must not use up the alias.
	d.send("30 'big' 00 'far too much to take'", "30 'a' 00 01", "30 'b' 00 02", "30 'a' 00 03")
	d.expect("30 'a' 03 230001 01", "30 'b' 00 02", "30 '' 03 230001 03")
}

func TestPacketIDsOfAStoredSessionDoNotMeet(t *testing.T) {
	out := outbound{window: 3}
	take := func(serial uint64) uint16 {
		id := out.packetID(&actors.Delivery{Serial: serial}, true)
		if id != 0 {
			out.setFlight(id, flight{awaits: packets.Puback})
		}
		return id
	}
	got := fmt.Sprint(take(1), take(0), take(1+serialIDs))
	out.lastID = spareIDs // wrapped around
	if got += " " + fmt.Sprint(take(0), take(2)); got != "1 32768 0 32769 0" {
		t.Errorf("got ids %s", got)
	}
}

func TestASharedMessageKeepsItsPacketID(t *testing.T) {
	store, address := serve(t, actors.Settings{})
	keeper := dial(t, address, connectKeeper, "82 0001 '$share/g/t' 01").expect("20 0000", "90 0001 01")
	dial(t, address, connectPublisher, "32 't' 0001 61", "32 't' 0002 62").expect("20 0000", "40 0001", "40 0002")
	first, _ := keeper.next()
	second, _ := keeper.next()
	keeper.send(fmt.Sprintf("40 %x", first.body[3:5]), "c0").expect("d0")
	again := fmt.Sprintf("3a %x", second.body)
	dial(t, address, connectKeeper).expect("20 0100", again)
	dial(t, conntest.Serve(t, New, store.Crash(), actors.Settings{}), connectKeeper).expect("20 0100", again)
}

// Whatever a client does, each of its connections ends and no actor fails.
func TestRandomTrafficCrashesNothing(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 150 {
		d := dial(t, address, "10 'MQTT' 05 "+pick("14", "34", "16")+" 0000 "+pick("00", "05 1100000063", "08 1100000063 210002")+
			pick("'x'", "'y'")+pick("00", "05 1800000001")+"'a' 'gone'")
		for range 8 {
			for range random.IntN(8) {
				topic, filter, id := pick("'a'", "'a/b'"), pick("'a'", "'#'", "'$share/g/a'", "'$share/h/#'"), pick("0001", "0002", "0003", "8000", "8001")
				d.send(pick(pick("30", "31")+topic+"00 61", pick("32", "33", "34", "35")+topic+id+pick("00", "00 61"), "62"+id,
					"82"+id+"00"+filter+pick("00", "01", "02"), "a2"+id+"00"+filter, pick("40", "50", "70")+id+pick("", "80")))
			}
			d.send("c0")
			for f, open := d.next(); open && f.kind() != packets.Pingresp; f, open = d.next() {
			}
		}
		if random.IntN(2) == 0 { // the others stay until they are taken over
			d.send(pick("e0", "e0 04", "e0 00 05 1100000000", "00"))
			for d.Fill() {
			}
		}
	}
	for _, id := range []string{"'x'", "'y'"} {
		dial(t, address, "10 'MQTT' 04 02 0000"+id, "82 0001 'z' 00", "30 'z' 61").expect("20 0000", "90 0001 00", "30 'z' 61")
	}
}

func TestABurstReachesEachSubscriberInItsDialect(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	old := dial(t, address, "10 'MQTT' 04 02 0000 ''", "82 0001 'a/+' 01").expect("20 0000", "90 0001 01")
	subscribed := func(connect, subscribe string) device {
		return dial(t, address, connect, subscribe).expect(connack5, "90 0001 00 00")
	}
	modern, withID := subscribed(connect5, "82 0001 00 'a/b' 00"), subscribed(connect5, "82 0001 02 0b07 'a/b' 00")
	aliased := subscribed("10 'MQTT' 05 02 0000 03 220001 ''", "82 0001 00 'a/b' 00")
	small := subscribed("10 'MQTT' 05 02 0000 05 2700000010 ''", "82 0001 00 'a/b' 00")

	const long = "'far too much to take'"
	dial(t, address, connectPublisher, "30 'a/b' 01", "30 'a/b' 02", "30 'a/b'", "30 'a/b' "+long, "30 'a/b' 03", "32 'a/b' 0001 04", "30 'a/b' 05", "30 'a/b' 06")
	old.expect("30 'a/b' 01", "30 'a/b' 02", "30 'a/b'", "30 'a/b' "+long, "30 'a/b' 03", "32 'a/b' 0001 04", "30 'a/b' 05", "30 'a/b' 06")
	modern.expect("30 'a/b' 00 01", "30 'a/b' 00 02", "30 'a/b' 00", "30 'a/b' 00 "+long, "30 'a/b' 00 03", "30 'a/b' 00 04", "30 'a/b' 00 05")
	withID.expect("30 'a/b' 02 0b07 01", "30 'a/b' 02 0b07 02")
	aliased.expect("30 'a/b' 03 230001 01", "30 '' 03 230001 02")
	small.expect("30 'a/b' 00 01", "30 'a/b' 00 02", "30 'a/b' 00", "30 'a/b' 00 03", "30 'a/b' 00 04")
}

func TestNothingIsPublishedBehindARefusalThatCloses(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	subscriber := dial(t, address, connect5, "82 0001 00 't' 00").expect(connack5, "90 0001 00 00")
	dial(t, address, connect5, "30 't' 00 01", "30 '$SYS/x' 00", "30 't' 00 02", "32 't' 0001 00 03").expect(connack5, "e0 87 ...").expectClose()
	dial(t, address, connect5, "30 't' 00 04")
	subscriber.expect("30 't' 00 01", "30 't' 00 04")
}
