package printable

import "testing"

func TestOnlyUnsafeCharactersAreEscaped(t *testing.T) {
	for _, c := range [][2]string{
		{Line(`<b> "größe" 温度`), `<b> "größe" 温度`},
		{Line("\x1b[2J\u009b\a\r\n\t"), `\x1b[2J\u009b\a\r\n\t`},
		{Line("a\u202eb\xff\uffff"), `a\u202eb\xff\uffff`},
		{Lines("one\n\ttwo\r\x1b"), "one\n\ttwo" + `\r\x1b`},
		{JSON([]byte("{\n \"é\": \"\u009b\u202e\x7f\"}")), "{\n \"é\": " + `"\u009b\u202e\u007f"}`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
