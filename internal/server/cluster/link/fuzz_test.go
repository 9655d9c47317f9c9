package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"testing/iotest"

	"actormq/internal/base/printable"
)

func framed(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

// FuzzFrames holds that any bytes split into frames within the limit, which a link would send as the same bytes.
func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(framed([]byte("one")), framed(nil), framed([]byte("two"))), uint16(3))
	f.Add(framed([]byte("over")), uint16(3))
	f.Add(framed([]byte("short"))[:6], uint16(100))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff}, uint16(0))
	f.Fuzz(func(t *testing.T, stream []byte, limit uint16) {
		source, echo := iotest.HalfReader(bytes.NewReader(stream)), newLink(nil)
		frame, err := readFrame(source, nil, uint32(limit))
		for ; err == nil; frame, err = readFrame(source, frame, uint32(limit)) {
			if len(frame) > int(limit) || !echo.Send(frame) {
				t.Fatalf("a frame of %d bytes", len(frame))
			}
		}
		rest, found := bytes.CutPrefix(stream, echo.queue)
		switch {
		case !found:
			t.Fatalf("% x was read as % x", stream, echo.queue)
		case len(rest) >= lengthBytes && binary.BigEndian.Uint32(rest) > uint32(limit):
			found = errors.Is(err, errTooLarge)
		default:
			found = errors.Is(plain(err), errHungUp) && (len(rest) < lengthBytes || len(rest)-lengthBytes < int(binary.BigEndian.Uint32(rest)))
		}
		if !found {
			t.Fatalf("%v, with % x left", err, rest)
		}
	})
}

// FuzzHello holds that only another node that means this one passes, on a lane that exists, and that a refusal is one short line.
func FuzzHello(f *testing.F) {
	f.Add([]byte(`{"version":1,"from":"a","to":"b","lane":2,"introduction":{}}`))
	f.Add([]byte(`{"version":2,"oldest":1,"from":"a","to":"b","lane":100}`))
	f.Add([]byte(`{"version":1,"from":"a","to":"b","lane":3}`))
	f.Add([]byte(`{"version":1,"from":"b","to":"b"}`))
	f.Add([]byte(`{"version":1,"from":"\u001b[2J","to":"c"}`))
	f.Add([]byte(`{"version":2}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, text []byte) {
		h, err := readJSON[hello](bytes.NewReader(framed(text)))
		if err == nil {
			err = h.check("b")
		}
		if err == nil {
			if h.Version < oldestVersion || h.Oldest > version || h.From == "b" || h.To != "b" ||
				!slices.Contains([]Lane{Control, Bulk, Clients, operators, probe}, h.Lane) {
				t.Fatalf("%+v passed", h)
			}
			return
		}
		var wire bytes.Buffer
		refusal := err.Error()
		err = writeJSON(&wire, verdict{Refusal: refusal})
		if answer, _ := readJSON[verdict](&wire); err != nil || answer.Refusal != refusal || len(refusal) > 6000 || printable.Line(refusal) != refusal {
			t.Fatalf("the refusal %q was read as %q: %v", refusal, answer.Refusal, err)
		}
	})
}
