package stomp

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"actormq/internal/base/message"
)

// parseAll feeds a stream in pieces of this size, and describes its frames.
func parseAll(stream string, v version, piece, limit int) (frames []string, err error) {
	var p parser
	var pending []byte
	for chunk := range slices.Chunk([]byte(stream), piece) {
		pending = append(pending, chunk...)
		for complete := true; complete; {
			var used int
			if used, complete, err = p.next(pending, v, limit); err != nil {
				return frames, err
			}
			if complete {
				frames = append(frames, fmt.Sprintf("%s %q %q", p.frame.command, p.frame.headers, p.frame.body))
			}
			pending = pending[used:]
		}
	}
	return frames, nil
}

var parseCases = []struct {
	version      version
	stream, want string
}{
	{v12, "\n\r\nSEND\r\na:b\r\n\r\nx\r\n\x00\n\nACK\n\n\x00", `SEND [{"a" "b"}] "x\r\n"; ACK [] ""`},
	{v12, "SEND\ncontent-length:3\ncontent-length:9\n\n\x00\n\x00\x00", `SEND [{"content-length" "3"} {"content-length" "9"}] "\x00\n\x00"`},
	{v12, "SEND\n" + `a\cb: \n\r\\n:` + "\ne:\n\n\x00", `SEND [{"a:b" " \n\r\\n:"} {"e" ""}] ""`},
	{v10, "SEND\n" + `a: \n\t` + "\n\n\x00", `SEND [{"a" "\\n\\t"}] ""`},
	{v10, "CONNECT\naccept-version:1.2\n" + `p: \c` + "\n\n\x00", `CONNECT [{"accept-version" "1.2"} {"p" " \\c"}] ""`},
	{v10, "STOMP\n" + `login:g\cu\t` + "\n\n\x00", `STOMP [{"login" "g:u\\t"}] ""`},
	{v12, "SEND\n" + `a:\t` + "\n\n\x00", "an escape other than"},
	{v12, "SEND\n" + `a:b\` + "\n\n\x00", "an escape other than"},
	{v12, "send\n", "STOMP command"},
	{v12, "GET / HTTP/1.1", "STOMP command"},
	{v12, "SEND\nplain\n\n\x00", "name:value"},
	{v12, "SEND\na:b\n\x00", "blank line"},
	{v12, "SEND\na:\xff\n\n\x00", "UTF-8"},
	{v12, "SEND\ncontent-length:-1\n\n", "not a number"},
	{v12, "SEND\ncontent-length:1\n\nab\x00", "no NUL follows"},
	{v12, "SEND\ncontent-length:104857601\n\n", "over the limit of 104857600"},
	{v12, "SEND\ncontent-length:99999999999999999999\n\n", "over the limit of 104857600"},
	{v12, "SEND\n" + strings.Repeat("a:b\n", message.MaxProperties+1), "more than 1000 headers"},
	{v12, "SEND\n" + strings.Repeat("a:b\n", message.MaxProperties) + "\n\x00", `{"a" "b"}] ""`},
}

func TestParsingDoesNotDependOnHowBytesArrive(t *testing.T) {
	for _, c := range parseCases {
		for _, piece := range []int{1, 2, 7, len(c.stream)} {
			frames, err := parseAll(c.stream, c.version, piece, maxFrameBytes)
			got := strings.Join(frames, "; ")
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("%.60q in pieces of %d: got %.200s, want %s", c.stream, piece, got, c.want)
			}
		}
	}
}

func TestEndlessFramesMeetTheLimit(t *testing.T) {
	for _, start := range []string{"SEND\na:", "SEND\n\n"} {
		if _, err := parseAll(start+strings.Repeat("x", 100), v12, 10, 100); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestNothingIsScannedTwice(t *testing.T) {
	var p parser
	data := []byte("SEND\na:b\n\nbody")
	if _, complete, err := p.next(data, v12, 100); complete || err != nil {
		t.Fatalf("got %v, %v", complete, err)
	}
	clear(data) // a second look would now find a NUL
	if used, complete, err := p.next(append(data, 'x', 0), v12, 100); used != len(data)+2 || !complete || err != nil {
		t.Errorf("got %d, %v, %v", used, complete, err)
	}
}

func TestTextStaysInsideItsHeader(t *testing.T) {
	for v, want := range map[version]string{
		v10: `a\cb:é:\\n\r` + "\ufffd\ufffd",
		v11: `a\cb:é\c\\\n` + "\r\ufffd\ufffd",
		v12: `a\cb:é\c\\\n\r` + "\ufffd\ufffd",
	} {
		e := startFrame(nil, v, "MESSAGE")
		e.header("a:b", "é:\\\n\r\x00\xff")
		if got := string(e.end(nil)); got != "MESSAGE\n"+want+"\n\n\x00\n" {
			t.Errorf("%s: got %q", versionNames[v], got)
		}
	}
}

// FuzzParse holds that no stream panics, and that its frames do not depend on how it is cut up.
func FuzzParse(f *testing.F) {
	for _, c := range parseCases {
		f.Add(c.stream[:min(len(c.stream), 200)], byte(c.version), byte(3))
	}
	f.Fuzz(func(t *testing.T, stream string, v, piece byte) {
		whole, wholeErr := parseAll(stream, version(v%3), len(stream)+1, 500)
		cut, cutErr := parseAll(stream, version(v%3), int(piece)+1, 500)
		if !slices.Equal(whole, cut) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, cut, cutErr)
		}
	})
}

// FuzzEscape holds that any header comes back as one header, and unchanged if it is text.
func FuzzEscape(f *testing.F) {
	f.Add("a:b", "c\\n\r\n")
	f.Fuzz(func(t *testing.T, name, value string) {
		name = "x" + name
		e := startFrame(nil, v12, "SEND")
		e.header(name, value)
		var p parser
		_, complete, err := p.next(e.end(nil), v12, maxFrameBytes)
		asText := func(s string) string { return strings.ReplaceAll(string([]rune(s)), "\x00", "\ufffd") }
		if !complete || err != nil || !slices.Equal(p.frame.headers, []header{{asText(name), asText(value)}}) {
			t.Errorf("got %q, %v", p.frame.headers, err)
		}
	})
}
