package kahadb

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"actormq/connectors/openwire/codec"
	"actormq/internal/server/migrate/kahadb/kahadbtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read returns a line for each copy of a message, each send of a branch and each job, by destination and then in order.
func read(t testing.TB, options Options) ([]string, Findings) {
	t.Helper()
	source, err := Open(t.Context(), options)
	must(t, err)
	defer func() { must(t, source.Close()) }()
	var lines []string
	var c codec.Codec
	note := func(where string, frame []byte) {
		id := "unreadable"
		if m, err := c.DecodeStored(frame); err == nil {
			id = m.ID.String()
		}
		lines = append(lines, where+"\t"+id)
	}
	for _, store := range source.Stores {
		for m, err := range store.Messages() {
			must(t, err)
			for _, claim := range m.Claims {
				where := m.In.String()
				if claim.Subscription != nil {
					where += " for " + claim.Subscription.Key
				}
				if claim.HeldBy != nil {
					where += " held by " + claim.HeldBy.Global
				}
				note(where, m.Frame)
			}
		}
		for _, b := range store.Branches {
			for m, err := range store.Sends(b) {
				must(t, err)
				note("sent by "+b.Global, m.Frame)
			}
		}
	}
	for job, err := range source.Scheduler.Jobs() {
		must(t, err)
		note(fmt.Sprint("job ", job.Timing), job.Frame)
	}
	slices.SortStableFunc(lines, func(a, b string) int {
		return strings.Compare(a[:strings.LastIndex(a, "\t")], b[:strings.LastIndex(b, "\t")])
	})
	return lines, source.Findings
}

func in(folders ...string) Options { return Options{Folders: folders} }

func wantLines(t testing.TB, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d lines, want %d:\n%.3000s\n\nwant:\n%.3000s", len(got), len(want), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func lineOf(m *codec.Message) string { return m.To.String() + "\t" + m.ID.String() }

// The journal is long enough for the table to grow into the temporary file.
func TestARandomJournalComesToWhatAModelSays(t *testing.T) {
	t.Parallel()
	random, queues := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c"}
	var j kahadbtest.Journal
	waiting := make(map[string][]*codec.Message)
	open := make(map[string][]func())
	do := func(change func()) {
		if j.Transaction == "" {
			change()
		} else {
			open[j.Transaction] = append(open[j.Transaction], change)
		}
	}
	for n := range 12_000 {
		queue := queues[random.IntN(len(queues))]
		j.Transaction = []string{"", "", "one", "two"}[random.IntN(4)]
		switch roll := random.IntN(100); {
		case n == 1000:
			j.Transaction = ""
			for n := range 3 {
				j.Add(kahadbtest.Numbered("deleted", n, ""))
			}
			j.DeleteQueue("deleted")
		case roll < 75:
			m := kahadbtest.Numbered(queue, n, "")
			j.Add(m)
			do(func() { waiting[queue] = append(waiting[queue], m) })
		case roll < 90 && len(waiting[queue]) > 0:
			m := waiting[queue][random.IntN(len(waiting[queue]))]
			j.Ack(m)
			do(func() {
				if i := slices.Index(waiting[queue], m); i >= 0 {
					waiting[queue] = slices.Delete(waiting[queue], i, i+1)
				}
			})
		case j.Transaction == "":
		case roll < 99:
			j.Commit()
			for _, change := range open[j.Transaction] {
				change()
			}
			delete(open, j.Transaction)
		default:
			j.RollBack()
			delete(open, j.Transaction)
		}
	}
	var want []string
	for _, queue := range queues {
		for _, m := range waiting[queue] {
			want = append(want, lineOf(m))
		}
	}
	for _, heapBytes := range []int64{0, 1} {
		got, findings := read(t, Options{Folders: []string{j.Save(t)}, HeapBytes: heapBytes})
		if wantLines(t, got, want); len(findings.Damage) > 0 {
			t.Errorf("damage: %v", findings.Damage)
		}
	}
}

func TestTheTableGoesToATemporaryFileOrElseStaysOnTheHeap(t *testing.T) {
	dir := t.TempDir()
	for tmp, wantMapped := range map[string]int{dir: 2, filepath.Join(dir, "missing"): 0} {
		t.Setenv("TMPDIR", tmp)
		s := scratch{heapBytes: 200 << 10}
		for range 3 {
			chunk := allocate[entry](&s, chunkEntries)
			if slices.ContainsFunc(chunk, func(e entry) bool { return e != entry{} }) {
				t.Error("a new chunk is not empty")
			}
			chunk[0].at, chunk[chunkEntries-1].at = 1, 1
		}
		if left, _ := os.ReadDir(dir); len(s.mapped) != wantMapped || (s.err == nil) != (wantMapped > 0) || len(left) > 0 {
			t.Errorf("in %s: %d chunks are mapped, the error is %v, and these files show: %v", tmp, len(s.mapped), s.err, left)
		}
		must(t, s.close())
	}
}

// A full disk or a crash may end the journal at any byte, and the file may have been preallocated.
func TestAWriteThatWasCutShortIsNoDamage(t *testing.T) {
	t.Parallel()
	var j kahadbtest.Journal
	first := kahadbtest.Numbered("q", 1, "confirmed")
	j.Add(first)
	whole := len(j.Bytes)
	j.Add(kahadbtest.Numbered("q", 2, "never confirmed"))
	written, data := bytes.TrimRight(j.Bytes, "\x00"), j.Save(t)
	for end := whole; end < len(written); end++ {
		for _, zeros := range []int{0, 1000} {
			must(t, os.WriteFile(filepath.Join(data, "kahadb", "db-1.log"), slices.Concat(written[:end], make([]byte, zeros)), 0o600))
			got, findings := read(t, in(data))
			if wantLines(t, got, []string{lineOf(first)}); len(findings.Damage) > 0 {
				t.Fatalf("cut at %d, with %d zeros: %v", end, zeros, findings.Damage)
			}
		}
	}
}

func TestEveryFlippedBitIsNamedAndCostsOneBatch(t *testing.T) {
	t.Parallel()
	var j kahadbtest.Journal
	var ends []int
	var lines []string
	for n := range 3 {
		m := kahadbtest.Numbered("q", n, "body")
		j.Add(m)
		ends, lines = append(ends, len(j.Bytes)), append(lines, lineOf(m))
	}
	data := j.Save(t)
	path := filepath.Join(data, "kahadb", "db-1.log")
	for at := ends[0]; at < ends[1]; at++ {
		spoilt := bytes.Clone(j.Bytes)
		spoilt[at] ^= 1 << (at % 8)
		must(t, os.WriteFile(path, spoilt, 0o600))
		got, findings := read(t, in(data))
		if wantLines(t, got, []string{lines[0], lines[2]}); len(findings.Damage) != 1 || findings.Damage[0].Offset != int64(ends[0]) {
			t.Fatalf("byte %d: the damage is %v", at, findings.Damage)
		}
	}
}

func TestTheJournalAloneRescuesAFolderWhoseIndexIsBroken(t *testing.T) {
	t.Parallel()
	breakages := map[string]func(index []byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"cut short": func(index []byte) []byte { return index[:len(index)/2] },
		"zeroed":    func(index []byte) []byte { return append(index[:pageFileHeaderBytes], make([]byte, len(index))...) },
	}
	for _, fixture := range []string{"5.17-plain", "6.3-plain", "5.17-collected", "6.3-collected"} {
		data := kahadbtest.Unpack(t, fixture)
		want, _ := read(t, in(data))
		path := filepath.Join(data, "kahadb", "db.data")
		index, err := os.ReadFile(path)
		must(t, errors.Join(err, os.Remove(filepath.Join(data, "kahadb", "db.redo"))))
		for name, spoil := range breakages {
			must(t, os.WriteFile(path, spoil(bytes.Clone(index)), 0o600))
			got, findings := read(t, in(data))
			if strings.HasSuffix(fixture, "collected") { // the records that ended these have been collected
				got = slices.DeleteFunc(got, func(line string) bool {
					return strings.Contains(line, "://deleted") || strings.Contains(line, "://former")
				})
				if !strings.Contains(fmt.Sprint(findings.Notes), "may be back") {
					t.Errorf("%s, %s: the notes are %q", fixture, name, findings.Notes)
				}
			}
			if wantLines(t, got, want); len(findings.Damage) > 0 {
				t.Errorf("%s, %s: %v", fixture, name, findings.Damage)
			}
		}
	}
}

func TestTheIndexSaysWhatDamageHasCost(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(store string){
		"queue://pinned has lost 2 of its messages": func(store string) { must(t, os.Remove(filepath.Join(store, "db-1.log"))) },
		"queue://orders has lost 1 of its messages": func(store string) { kahadbtest.Spoil(t, store, "order-15") },
	} {
		data := kahadbtest.Unpack(t, "6.3-collected")
		before, _ := read(t, in(data))
		spoil(filepath.Join(data, "kahadb"))
		after, findings := read(t, in(data))
		if !strings.Contains(fmt.Sprint(findings.Damage), want) {
			t.Errorf("want %q in %q", want, findings.Damage)
		}
		kept := slices.DeleteFunc(slices.Clone(before), func(line string) bool { return !slices.Contains(after, line) })
		if wantLines(t, after, kept); len(before)-len(after) > 2 {
			t.Errorf("%d of %d are left", len(after), len(before))
		}
	}
}

func TestTheStoresAreFoundFromAnyFolderAboveThem(t *testing.T) {
	t.Parallel()
	for _, fixture := range []string{"6.3-plain", "6.3-multi"} {
		data := kahadbtest.Unpack(t, fixture)
		want, _ := read(t, in(data))
		for _, dir := range []string{filepath.Dir(data), filepath.Join(data, "kahadb")} {
			got, _ := read(t, in(dir))
			wantLines(t, got, want)
		}
		must(t, os.CopyFS(filepath.Join(data, "second"), os.DirFS(filepath.Join(data, "kahadb"))))
		for dir, want := range map[string]string{data: "holds several stores", t.TempDir(): "holds no KahaDB"} {
			if _, err := Open(t.Context(), in(dir)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestAJournalThatGrowsWhileItIsReadIsRefused(t *testing.T) {
	t.Parallel()
	var j kahadbtest.Journal
	j.Add(kahadbtest.Numbered("q", 1, ""))
	data := j.Save(t)
	source, err := Open(t.Context(), in(data))
	must(t, err)
	must(t, source.CheckUnchanged())
	j.Add(kahadbtest.Numbered("q", 2, ""))
	must(t, os.WriteFile(filepath.Join(data, "kahadb", "db-1.log"), j.Bytes, 0o600))
	if err := source.CheckUnchanged(); !errors.Is(err, ErrRunning) {
		t.Errorf("got %v", err)
	}
	must(t, source.Close())
}

// FuzzFolder overwrites a part of one file of a real folder. The reader must not fail, every message that it lists must be there
// to read, and whole where batches have checksums. Two readings must agree, since an interrupted import relies on that.
func FuzzFolder(f *testing.F) {
	type file struct {
		data, path string
		content    []byte
		isChecked  bool
	}
	var files []file
	for _, fixture := range []string{"6.3-collected", "5.17-legacy"} {
		data := kahadbtest.Unpack(f, fixture)
		must(f, filepath.WalkDir(data, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() == lockFile {
				return err
			}
			content, err := os.ReadFile(path)
			files = append(files, file{data, path, content, fixture != "5.17-legacy" && !strings.Contains(path, schedulerFolder)})
			return err
		}))
	}
	for i := range files {
		f.Add(uint8(i), uint32(40+4096*(i%3)), []byte{0xff, 0, 0x7f})
	}
	f.Fuzz(func(t *testing.T, number uint8, offset uint32, patch []byte) {
		chosen := files[int(number)%len(files)]
		content := bytes.Clone(chosen.content)
		if at := int(offset) % len(content); len(patch) == 0 {
			content = content[:at]
		} else {
			copy(content[at:], patch)
		}
		must(t, os.WriteFile(chosen.path, content, 0o600))
		defer func() { must(t, os.WriteFile(chosen.path, chosen.content, 0o600)) }()
		lines, _ := read(t, in(chosen.data))
		again, _ := read(t, in(chosen.data))
		if wantLines(t, again, lines); chosen.isChecked && slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "unreadable") }) {
			t.Errorf("a damaged message came through: %q", lines)
		}
	})
}
