package amqp

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

func at1000() int64 { return 1000 }

func TestBodiesAsOtherProtocolsSeeThem(t *testing.T) {
	typed := func(contentType, data string) *amqp.Message {
		return &amqp.Message{Properties: &amqp.MessageProperties{ContentType: &contentType}, Data: [][]byte{[]byte(data)}}
	}
	for _, c := range []struct {
		sent *amqp.Message
		kind message.BodyKind
		want string
	}{
		{&amqp.Message{Data: [][]byte{[]byte("a"), []byte("b")}}, message.BytesBody, "ab"},
		{&amqp.Message{Value: []byte("raw")}, message.BytesBody, "raw"},
		{&amqp.Message{Value: "žluť"}, message.TextBody, "žluť"},
		{&amqp.Message{Value: uint64(1 << 63)}, message.TextBody, "9223372036854775808"},
		{&amqp.Message{Value: map[string]any{"a": []any{int8(-1), nil, 1.5}}}, message.MapBody, `{"a":[-1,null,1.5]}`},
		{&amqp.Message{Value: []string{"x", "y"}}, message.StreamBody, `["x","y"]`},
		{&amqp.Message{Sequence: [][]any{{true}, {time.UnixMilli(7)}}}, message.StreamBody, `[true,7]`},
		{&amqp.Message{}, message.NoBody, ""},
		{typed("application/vnd.x+json; charset=UTF-8", "{}"), message.TextBody, "{}"},
		{typed("text/plain; charset=utf-16", "a\x00"), message.BytesBody, "a\x00"},
		{typed("text/plain", "\xff"), message.BytesBody, "\xff"},
		{typed(javaObjectType, "\xac\xed"), message.ObjectBody, "\xac\xed"},
	} {
		payload, _ := c.sent.MarshalBinary()
		m, err := importMessage(payload, message.QueueNamed("q"), at1000, bytes.Clone)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := body.Bytes(m); err != nil || string(got) != c.want || m.Kind != c.kind || !bytes.Equal(m.Body, payload) {
			t.Errorf("got %q of kind %d (%v), want %q of kind %d", got, m.Kind, err, c.want, c.kind)
		}
	}
}

func TestAnEnvelopeSurvivesAMQP(t *testing.T) {
	items := message.Properties{{Name: "n", Value: message.Value{Kind: message.Short, Int: -2}}}
	for _, sent := range []message.Message{
		{Kind: message.TextBody, Body: []byte("text")},
		{Kind: message.BytesBody, Body: []byte{0, 0xff}},
		{Kind: message.NoBody},
		{Kind: message.TextBody, Encoding: message.OpenWireData}, // null text
		{Kind: message.MapBody, Encoding: message.OpenWireData, Body: javadata.AppendMap(nil, items, javadata.ModifiedUTF8)},
		{Kind: message.StreamBody, Encoding: message.OpenWireData, Body: javadata.AppendStream(nil, items)},
	} {
		sent.To, sent.Timestamp, sent.Expires, sent.Persistent, sent.Priority, sent.QoS = message.TopicNamed("t"), 500, 9000, true, 7, 1
		sent.Headers = &message.Headers{
			SenderID: "ID:a:1:1:1:1", CorrelationID: "c", ReplyTo: message.Destination{Kind: message.TempQueue, Name: "r"},
			Type: "order", ContentType: "x/y", GroupID: "g", GroupSequence: -1,
			Properties: append(items, message.Property{Name: contentEncodingProperty, Value: message.StringValue("gzip")}),
		}
		pieces := exportMessage(nil, &actors.Delivery{Msg: &sent}, at1000)
		payload := bytes.Join(pieces[:], nil)
		if err := new(amqp.Message).UnmarshalBinary(payload); err != nil {
			t.Fatal(err)
		}
		got, err := importMessage(payload, message.Destination{}, at1000, bytes.Clone)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(body.Shown(got), body.Shown(&sent)) || body.IsNullText(got) != body.IsNullText(&sent) {
			t.Errorf("got the body %q, want %q", body.Shown(got), body.Shown(&sent))
		}
		if got.Body, got.Encoding, got.Headers.Native = sent.Body, sent.Encoding, nil; !reflect.DeepEqual(*got, sent) {
			t.Errorf("got %+v %+v\nwant %+v %+v", got, got.Headers, sent, sent.Headers)
		}
	}
}

func TestANullObjectIsOneThatJavaCanRead(t *testing.T) {
	pieces := exportMessage(nil, &actors.Delivery{Msg: &message.Message{To: message.QueueNamed("q"), Kind: message.ObjectBody}}, at1000)
	var got amqp.Message
	if err := got.UnmarshalBinary(bytes.Join(pieces[:], nil)); err != nil || string(got.GetData()) != "\xac\xed\x00\x05p" {
		t.Errorf("got %q, %v", got.GetData(), err)
	}
}

func TestIDsKeepTheirType(t *testing.T) {
	for encoded, want := range map[string]string{
		"\xa1\x01a":               "ID:AMQP_NO_PREFIX:a",
		"\xa1\x04ID:a":            "ID:a",
		"\xa1\x0fID:AMQP_ULONG:1": "ID:AMQP_STRING:ID:AMQP_ULONG:1",
		"\x53\x07":                "ID:AMQP_ULONG:7",
		"\xa0\x02\x0a\xff":        "ID:AMQP_BINARY:0AFF",
		"\x980123456789abcdef":    "ID:AMQP_UUID:30313233-3435-3637-3839-616263646566",
	} {
		id, _, _ := amqpdata.Parse([]byte(encoded))
		var w amqpdata.Writer
		if writeID(&w, want); jmsMessageID(id) != want || string(w.B) != encoded {
			t.Errorf("%q became %q, and %q became %q", encoded, jmsMessageID(id), want, w.B)
		}
	}
}

func TestCorrelationDataComesBackFromAMQP(t *testing.T) {
	for _, data := range []string{"text", "\x00\xff", binaryPrefix + "41"} {
		var w amqpdata.Writer
		writeID(&w, data)
		id, _, _ := amqpdata.Parse(w.B)
		if got := (&message.Headers{CorrelationID: jmsCorrelationID(id)}).CorrelationData(); got != data {
			t.Errorf("%q came back as %q", data, got)
		}
	}
}

func TestOnlyTheBrokerNamesTheUser(t *testing.T) {
	subject := "kept"
	for _, sent := range []*amqp.Message{
		{Value: "m", Properties: &amqp.MessageProperties{UserID: []byte("admin"), Subject: &subject}},
		{Value: "m", Properties: &amqp.MessageProperties{MessageID: "id"}, ApplicationProperties: map[string]any{userProperty: "admin", "n": "kept"}},
		{Value: "kept"},
	} {
		payload, _ := sent.MarshalBinary()
		m, err := importMessage(payload, message.QueueNamed("q"), at1000, bytes.Clone)
		if err != nil {
			t.Fatal(err)
		}
		for _, user := range []string{m.Head().UserID, "ann"} {
			m.Edit().UserID = user
			pieces, got := exportMessage(nil, &actors.Delivery{Msg: m}, at1000), new(amqp.Message)
			out := bytes.Join(pieces[:], nil)
			err := got.UnmarshalBinary(out)
			if err != nil || bytes.Contains(out, []byte("admin")) || !bytes.Contains(out, []byte("kept")) || user != "" && string(got.Properties.UserID) != user {
				t.Errorf("for the user %q, got %q (%v)", user, out, err)
			}
		}
	}
}
