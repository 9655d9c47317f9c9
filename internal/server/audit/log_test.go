package audit

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/zap"
)

func open(t *testing.T, folder string) *Log {
	l := Open(folder, "n0", zap.NewNop())
	t.Cleanup(l.Close)
	return l
}

func failer(t *testing.T) func(error) {
	return func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
}

// stored returns the target of each line of the file, all of which must be entries.
func stored(t *testing.T, folder string) (all []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, FileName))
	failer(t)(err)
	for line := range strings.Lines(string(text)) {
		var e Entry
		failer(t)(json.Unmarshal([]byte(line), &e))
		all = append(all, e.Target)
	}
	return all
}

func change(group, target string) Entry {
	return Entry{Kind: Change, Result: Done, Group: group, Action: "Purge", Target: target}
}

func targets(l *Log, group string) (all []string) {
	for _, e := range l.Entries() {
		if e.Kind == Change && e.Group == group {
			all = append(all, e.Target)
		}
	}
	return all
}

func TestNoFloodPushesOutAnothersChanges(t *testing.T) {
	folder := t.TempDir()
	l := open(t, folder)
	l.Add(change("quiet", "q"))
	for i := range 3 * Kept[Refusal] {
		l.Add(Entry{Kind: Refusal, Result: Refused, Group: "quiet", Action: "Log in", Address: fmt.Sprint(i)})
	}
	var flood []Entry
	for i := range Kept[Change] + spareLines + 1 {
		e := change("loud", fmt.Sprint(i))
		e.ID, e.At = e.Target, int64(i)
		if flood = append(flood, e); len(flood) == 1000 || i == Kept[Change]+spareLines {
			l.Merge(flood)
			flood = nil
		}
	}
	l.Close()
	for _, l := range []*Log{l, open(t, folder)} {
		loud := targets(l, "loud")
		if quiet := targets(l, "quiet"); len(quiet) != 1 || len(loud) != Kept[Change]-1 || loud[0] != fmt.Sprint(Kept[Change]+spareLines) {
			t.Errorf("kept %q, and %d of the flood from %s down", quiet, len(loud), loud[0])
		}
		if want := Kept[Change] + Kept[Refusal]; len(l.Entries()) != want || l.file.lines != want {
			t.Errorf("%d entries on %d lines, want %d", len(l.Entries()), l.file.lines, want)
		}
	}
}

func TestLogsAgreeWhateverTheOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var entries []Entry
	for i := range 2 * Kept[Refusal] {
		e := Entry{ID: fmt.Sprint(i), At: random.Int64N(500), Count: 1, Kind: Refusal, Group: fmt.Sprint(random.IntN(1 + i%7))}
		grown := e
		grown.Count++
		entries = append(entries, e, grown)
	}
	one, another, copied := open(t, t.TempDir()), open(t, t.TempDir()), open(t, t.TempDir())
	one.Merge(entries)
	random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	another.Merge(entries)
	for page, next := one.Since(0, 300); page != nil; page, next = one.Since(next, 300) {
		copied.Merge(page)
	}
	if !reflect.DeepEqual(one.Entries(), another.Entries()) || !reflect.DeepEqual(one.Entries(), copied.Entries()) {
		t.Error("logs that were given the same entries differ")
	}
}

func TestEntriesOutlastATornLineAndAFailingDisk(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, FileName)
	must := failer(t)
	must(os.WriteFile(path, []byte(`{"id":"a","kind":"change","target":"first"}`+"\n"+strings.Repeat("x", 2*maxLineBytes)+"\n"+`{"id":"b","ki`), 0o600))
	l := open(t, folder)
	l.Add(change("", "second"))
	if crashed := targets(open(t, folder), ""); fmt.Sprint(crashed) != "[second first]" {
		t.Errorf("after a crash: %q", crashed)
	}
	must(os.Rename(path, path+".aside"))
	must(os.Mkdir(path, 0o700))
	l.Add(change("", "third"))
	must(os.Remove(path))
	must(os.Rename(path+".aside", path))
	l.Close()
	if mended := targets(open(t, folder), ""); fmt.Sprint(mended) != "[third second first]" {
		t.Errorf("once the disk works again: %q", mended)
	}
}

func TestATornLastLineIsCutOff(t *testing.T) {
	for tail, want := range map[string]string{`{"id":"b","ki`: "[first new]", strings.Repeat("\x00", 2*maxLineBytes): "[first new]", `{"id":"b","target":"whole"}`: "[first whole new]"} {
		folder := t.TempDir()
		failer(t)(os.WriteFile(filepath.Join(folder, FileName), []byte(`{"id":"a","target":"first"}`+"\n"+tail), 0o600))
		open(t, folder).Add(change("", "new"))
		if got := fmt.Sprint(stored(t, folder)); got != want {
			t.Errorf("after %.20q the file has %s, want %s", tail, got, want)
		}
	}
}

func TestEntriesAreStoredWhileTheFileCannotBeWrittenAnew(t *testing.T) {
	folder, must := t.TempDir(), failer(t)
	path := filepath.Join(folder, FileName)
	must(os.WriteFile(path, []byte(strings.Repeat(`{"id":"a"}`+"\n", 2*spareLines)), 0o600))
	must(os.MkdirAll(filepath.Join(path+".new", "in the way"), 0o700))
	l := open(t, folder)
	l.Add(Entry{Kind: Refusal, Target: "new"})
	l.Close()
	if all := stored(t, folder); all[len(all)-1] != "new" {
		t.Errorf("the entry is not among the %d lines", len(all))
	}
}

func TestAChangeThatIsCutShortGetsAnEntry(t *testing.T) {
	folder := t.TempDir()
	l := open(t, folder)
	var finished, cut Pending
	l.Begin(&finished, change("", "finished"))
	l.Begin(&cut, change("", "not known yet"))
	l.Begin(&cut, change("", "cut"))
	l.Add(change("", "finished"))
	l.End(&finished)
	l.Close()
	l.End(&cut)
	for range 2 {
		again, results := open(t, folder), map[string]Result{}
		for _, e := range again.Entries() {
			results[e.Target] += e.Result
		}
		if fmt.Sprint(results) != "map[cut:unknown finished:done]" || again.file.pendingFiles() != nil {
			t.Errorf("the log has %v, and the notes %q are left", results, again.file.pendingFiles())
		}
	}
}

// FuzzFile wants an entry to come back as it was, whatever it says and whatever stands before it in the file.
func FuzzFile(f *testing.F) {
	f.Add([]byte(`{"id":"a","kind":"new"}`+"\n{"), "a\n\x1b[2J\xff")
	f.Add([]byte("null\n[]\n"), strings.Repeat("é", 5000))
	f.Fuzz(func(t *testing.T, before []byte, text string) {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, FileName), before, 0o600); err != nil {
			t.Fatal(err)
		}
		l, e := open(t, folder), change(text, text)
		e.ID, e.Details = "new-"+l.run, strings.Split(text, "é")
		l.Add(e)
		added, again := l.rows[e.ID].entry, open(t, folder).rows[e.ID]
		line, _ := json.Marshal(added)
		if again == nil || !reflect.DeepEqual(added, again.entry) || len(line) > maxLineBytes || !utf8.ValidString(added.Target) || strings.ContainsAny(added.Target, "\n\x1b") {
			t.Errorf("%s came back as %+v", line, again)
		}
	})
}
