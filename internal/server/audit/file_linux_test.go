package audit

import (
	"fmt"
	"syscall"
	"testing"
)

func TestAWriteThatFailsHalfwayLeavesNothing(t *testing.T) {
	folder, must := t.TempDir(), failer(t)
	l := open(t, folder)
	l.Add(change("", "first"))
	var usual syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 250, Max: usual.Max})) // a line and a half
	l.Add(change("", "second"))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	during := stored(t, folder)
	l.Close()
	if got := fmt.Sprint(during, stored(t, folder)); got != "[first] [first second]" {
		t.Errorf("without room and then with it, the file has %s", got)
	}
}
