package badgerstore

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

type fixture struct {
	*testing.T
	*State
	model    storetest.Model
	findings chan *damage.Finding
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, model: storetest.Model{}, findings: make(chan *damage.Finding, 1000)}
	var err error
	f.State, err = Create(t.TempDir(), Options{
		Logger: zap.NewNop(), LogBytes: 4 << 20, MemtableBytes: 2 << 20, KeepDir: t.TempDir(),
		Damaged: func(finding *damage.Finding) { f.findings <- finding },
	})
	f.must(err)
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// sorted returns each key's last write, as Apply wants them.
func sorted(batch persistence.Batch) []commit.Write {
	last := map[string]persistence.Entry{}
	for _, entry := range batch {
		last[string(entry.Key)] = entry
	}
	return []commit.Write{{Group: 1, Batch: slices.SortedFunc(maps.Values(last), func(a, b persistence.Entry) int { return bytes.Compare(a.Key, b.Key) })}}
}

func (f *fixture) apply(batch persistence.Batch) {
	f.Helper()
	f.model.Apply(batch)
	f.must(f.Apply(sorted(batch), commit.Mark{}))
}

// crash carries on with a copy of the files as they are, after change has had them.
func (f *fixture) crash(change func(dir string)) {
	f.Helper()
	f.must(f.settle())
	dir := f.TempDir()
	f.must(os.CopyFS(dir, os.DirFS(f.dir)))
	f.options.Space = nil
	if change != nil {
		change(dir)
	}
	state, err := Open(dir, f.options)
	f.must(err)
	f.must(f.Close())
	f.State = state
}

// check compares the entries with the model, and the ledger with Badger's keys.
func (f *fixture) check() {
	f.Helper()
	v := f.view()
	defer v.Release()
	entries, err := v.Scan(1, persistence.Range{})
	f.must(err)
	got := storetest.Model{}
	if got.Apply(entries); !got.Equal(f.model) || len(entries) != len(f.model) {
		f.Fatalf("read %d entries that differ from the %d stored", len(entries), len(f.model))
	}
	var packs, live int64
	f.must(v.each(nil, nil, func(item *badger.Item) (bool, error) {
		value, err := item.ValueCopy(nil)
		switch item.Key()[0] {
		case packTable:
			packs, live = packs+1, live+int64(len(item.Key())+len(value))
		case partTable:
			live += int64(len(value))
		}
		return true, err
	}))
	if l := v.ledger; l.packs != packs || l.liveBytes != live || l.entries != int64(len(entries)) {
		f.Fatalf("the ledger says %+v of %d packs, %d entries and %d bytes", l, packs, len(entries), live)
	}
}

func messages(from, to uint64, size int) (batch persistence.Batch) {
	for i := from; i < to; i++ {
		batch = append(batch, persistence.Entry{Key: keys.Of(keys.Message, 1, i), Value: storetest.Noise(i, size)})
	}
	return batch
}

func TestPacksFollowAModel(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(3, 4))
	for range 120 {
		var batch persistence.Batch
		for range 1 + random.IntN(8) {
			batch = append(batch, storetest.RandomBatch(random)...)
			batch.Put(storetest.RandomKey(random), storetest.Noise(random.Uint64(), inlineBytes-2+random.IntN(4)))
			batch.Put(keys.Of(keys.Message, 1, 256)[:commit.StemBytes], []byte("a stem is a key too"))
		}
		f.apply(batch)
		f.check()
		v := f.view()
		for range 10 {
			key := storetest.RandomKey(random)
			r := persistence.Range{Prefix: key[:random.IntN(len(key)+1)], From: storetest.RandomKey(random), Limit: 3}
			value, getErr := v.Get(1, key)
			page, scanErr := v.Scan(1, r)
			got, want := storetest.Model{}, storetest.Model{}
			got.Apply(page)
			want.Apply(f.model.Scan(r))
			if f.must(errors.Join(getErr, scanErr)); !bytes.Equal(value, f.model[string(key)]) || !got.Equal(want) {
				t.Fatalf("Get(%q) or Scan(%+v) differs from the model", key, r)
			}
		}
		v.Release()
	}
}

func TestMessagesThatComeOneAtATimeSharePacks(t *testing.T) {
	const boxes, rounds = 50, 40
	f := newFixture(t)
	round := func(position uint64, value []byte) {
		var batch persistence.Batch
		for box := range uint64(boxes) {
			batch = append(batch, persistence.Entry{Key: keys.Of(keys.Message, box, 240+position), Value: value})
		}
		f.apply(batch)
		f.check()
	}
	for position := range uint64(rounds) {
		round(position, storetest.Noise(position, 25))
	}
	if packs := f.books().packs; packs != 3*boxes {
		t.Fatalf("%d messages in each of %d boxes take %d packs", rounds, boxes, packs)
	}
	f.must(f.Sweep())
	for _, position := range rand.New(rand.NewPCG(1, 1)).Perm(rounds) {
		round(uint64(position), nil)
	}
}

func TestApplyCutAfterEachTransactionCanBeRepeated(t *testing.T) {
	second := slices.Concat(messages(0, 300, 0), messages(300, 900, 3000), persistence.Batch{{Key: []byte("blob"), Value: storetest.Noise(2, 2<<20)}})
	for allowed := range 4 {
		t.Run("", func(t *testing.T) {
			f := newFixture(t)
			f.apply(append(messages(100, 500, 2000), persistence.Entry{Key: []byte("blob"), Value: storetest.Noise(1, 1<<20)}))
			f.options.Space = func(int64) error {
				if allowed--; allowed < 0 {
					return errors.New("the power is cut")
				}
				return nil
			}
			if f.Apply(sorted(second), commit.Mark{Segment: 1}) == nil {
				t.Fatal("the cut came too late")
			}
			if f.crash(nil); f.Mark().Segment != 0 {
				t.Fatal("the mark moved before the writes were made")
			}
			f.apply(second)
			f.check()
		})
	}
}

func (f *fixture) logBytes() int64 {
	logs, err := list(f.dir, valueLog)
	f.must(err)
	return allocated(logs)
}

func TestSweepKeepsOnlyWhatIsLive(t *testing.T) {
	f := newFixture(t)
	f.apply(messages(0, 10_000, 4096))
	pinned := f.view()
	f.apply(slices.DeleteFunc(messages(0, 10_000, 0), func(e persistence.Entry) bool { return keys.Number(e.Key, 1)%100 == 0 }))
	f.must(f.Sweep())
	if all, err := pinned.Scan(1, persistence.Range{}); len(all) != 10_000 {
		t.Fatalf("after a sweep, a snapshot has %d messages: %v", len(all), err)
	}
	pinned.Release()
	f.must(f.Sweep())
	if live := f.LiveBytes(); f.logBytes() > 2*live+slackBytes {
		t.Fatalf("%d live bytes take %d", live, f.logBytes())
	}
	f.crash(nil)
	f.check()
}

func TestSweepsBesideWritesBringNothingBack(t *testing.T) {
	f := newFixture(t)
	f.apply(messages(0, 2000, 10_000))
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for range 8 {
			if err := f.Sweep(); err != nil {
				t.Error(err)
			}
		}
	})
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(400) {
		f.apply(messages(uint64(i)*5, uint64(i)*5+4, 0))
	}
	sweeper.Wait()
	f.must(f.Sweep())
	f.check()
}

func TestValuesBehindDamageSurviveAStartAndASweep(t *testing.T) {
	f := newFixture(t)
	f.apply(messages(0, 1, 5000))
	f.apply(messages(1, 10, 5000))
	f.crash(func(dir string) {
		b, err := os.ReadFile(valueLogPath(dir, 1))
		f.must(err)
		b[1000] ^= 1
		f.must(os.WriteFile(valueLogPath(dir, 1), b, 0o600))
	})
	if f.audit(); len(f.findings) != 1 {
		t.Fatalf("the audit has %d findings", len(f.findings))
	}
	v := f.view()
	if _, err := v.Get(1, keys.Of(keys.Message, 1, 0)); !errors.Is(err, persistence.ErrDamaged) || len(f.findings) < 2 {
		t.Fatalf("reading the damaged message: %v, with %d findings", err, len(f.findings))
	}
	v.Release()

	logs, err := list(f.dir, valueLog)
	f.must(err)
	content, _, err := readLog(logs[0].path)
	f.must(errors.Join(err, f.rescue(logs[0], content)))
	f.crash(func(dir string) { f.must(os.Remove(valueLogPath(dir, 1))) })
	v = f.view()
	defer v.Release()
	rest, err := v.Scan(1, persistence.Range{From: keys.Of(keys.Message, 1, 1)})
	if kept, _ := list(f.options.KeepDir, valueLog); len(rest) != 9 || len(kept) != 1 {
		t.Fatalf("%d messages are left (%v), and %d files kept", len(rest), err, len(kept))
	}
}

func TestTornValueIsNoDamage(t *testing.T) {
	f := newFixture(t)
	f.apply(messages(0, 1500, 2000))
	f.crash(func(dir string) {
		_, written, err := readLog(valueLogPath(dir, 1))
		f.must(err)
		torn := append(written[:len(written)-4], written[logHeaderBytes:1000]...)
		f.must(os.WriteFile(valueLogPath(dir, 1), torn, 0o600))
	})
	f.apply(messages(0, 1490, 0))
	f.must(f.Sweep())
	if _, err := os.Stat(valueLogPath(f.dir, 1)); err == nil || len(f.findings) > 0 {
		t.Fatalf("the log was not collected, or there are %d findings", len(f.findings))
	}
	f.check()
}

func TestAuditFindsAKeyThatBadgerLost(t *testing.T) {
	f := newFixture(t)
	f.apply(messages(0, 1500, 9000))
	if f.audit(); len(f.findings) > 0 {
		t.Fatal(<-f.findings)
	}
	f.must(f.commit(nil, persistence.Entry{Key: packKey(1, keys.Of(keys.Message, 1, 255))}))
	if f.audit(); len(f.findings) != 1 {
		t.Fatalf("%d findings", len(f.findings))
	}
}

func TestAFailureThatBadgerOnlyLogsFailsTheWrite(t *testing.T) {
	for _, line := range []string{"Error while curlf sync: %v\n", "While running doCompact: %v\n", "writeRequests: %v"} {
		t.Run(line, func(t *testing.T) {
			s, err := Create(t.TempDir(), Options{Logger: zap.NewNop(), LogBytes: 4 << 20, MemtableBytes: 2 << 20})
			if err != nil {
				t.Fatal(err)
			}
			defer s.db.Close()
			s.db.Opts().Logger.Warningf(line, errors.New("input/output error"))
			if err := s.Apply(nil, commit.Mark{Segment: 1}); err == nil || s.Mark().Segment != 0 || s.Close() == nil {
				t.Fatalf("the checkpoint went through: %v", err)
			}
		})
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add(record{suffix: []byte{1}, value: []byte("v"), size: 1}.append(record{size: 1 << 20, blob: 7}.append(nil)))
	f.Fuzz(func(t *testing.T, b []byte) {
		if _, n := decodeLogEntry(b); n > len(b) {
			t.Fatalf("an entry of %d bytes in %d", n, len(b))
		}
		records, _ := decodePack(siftPack(b), b)
		var again []byte
		for _, r := range records {
			again = r.append(again)
		}
		if second, ok := decodePack(nil, again); !ok || len(second) != len(records) {
			t.Fatalf("%d records became %d", len(records), len(second))
		}
	})
}

func TestDamageToWhatOnlyEncryptionNeedsCostsNothing(t *testing.T) {
	for pattern, at := range map[string]int64{"KEYREGISTRY": 20, "*" + valueLog: 3, "*" + memtableLog: 7} {
		t.Run(pattern, func(t *testing.T) {
			f := newFixture(t)
			f.apply(messages(0, 100, 2000))
			f.crash(func(dir string) {
				paths, _ := filepath.Glob(filepath.Join(dir, pattern))
				file, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
				f.must(err)
				_, err = file.WriteAt([]byte{1}, at)
				f.must(errors.Join(err, file.Close()))
			})
			f.check()
		})
	}
}
