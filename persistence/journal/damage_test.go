package journal_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/faultdisk"
	"actormq/persistence/journal"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

const block = 4096

// crashed returns a disk with nine confirmed messages that were never checkpointed:
// one in each block of 1.journal, which holds six, and three in 2.journal.
func crashed(t testing.TB) *faultdisk.Disk {
	disk, tasks := faultdisk.New(1, smallFile), &stepper{random: rand.New(rand.NewPCG(1, 1))}
	h := storetest.Open(t, start(t, disk, tasks), 1)
	for i := range uint64(9) {
		tasks.tasks = nil
		h.Submit(persistence.Batch{{Key: keys.Of(keys.Message, 1, i), Value: storetest.Noise(i, 100)}}, func(persistence.Index, error) {})
		tasks.step()
	}
	disk.Cut()
	return disk
}

func flip(at int) func([]byte) []byte {
	return func(b []byte) []byte { b[at] ^= 4; return b }
}

func zero(from, to int) func([]byte) []byte {
	return func(b []byte) []byte { clear(b[from:to]); return b }
}

func TestDamageIsReportedAndTheRestSalvaged(t *testing.T) {
	for name, c := range map[string]struct {
		file   string
		change func([]byte) []byte
		intact int
		lost   string
	}{
		"bit in a value":            {"1.journal", flip(2*block + 100), 8, "message 1 of box 1 in group 1"},
		"bit in a header":           {"1.journal", flip(2*block + 20), 8, ""},
		"bit in the first frame":    {"1.journal", flip(block + 3), 8, ""},
		"bit in a file's last":      {"1.journal", flip(6*block + 100), 8, "message 5 of box 1 in group 1"},
		"bit in the last but one":   {"2.journal", flip(2*block + 100), 8, "message 7 of box 1 in group 1"},
		"bit in a label":            {"0.journal", flip(9), 9, ""},
		"zeroed blocks":             {"1.journal", zero(2*block, 4*block), 7, ""},
		"zeroed earlier file":       {"1.journal", zero(0, smallFile), 3, ""},
		"zeroed last file":          {"2.journal", zero(0, smallFile), 6, ""},
		"last file zeroed half way": {"2.journal", zero(2*block, smallFile), 7, ""},
		"last file cut":             {"2.journal", func(b []byte) []byte { return b[:2*block] }, 7, ""},
		"last file empty":           {"2.journal", func(b []byte) []byte { return b[:0] }, 6, ""},
		"last file missing":         {"2.journal", func([]byte) []byte { return nil }, 6, ""},
	} {
		t.Run(name, func(t *testing.T) {
			disk := crashed(t)
			disk.Spoil(c.file, c.change)
			steps := disk.Steps()
			if _, err := disk.Start(commit.Options{Host: &stepper{}}); !errors.Is(err, persistence.ErrDamaged) {
				t.Fatalf("start: %v", err)
			}
			salvaged, err := journal.Salvage(disk, disk.Mark())
			if err != nil || len(salvaged.Findings) == 0 || disk.Steps() != steps {
				t.Fatalf("salvage: %v, %v, after %d writes", salvaged.Findings, err, disk.Steps()-steps)
			}
			if got := len(salvaged.Writes[0].Batch); got != c.intact {
				t.Errorf("saved %d messages, want %d", got, c.intact)
			}
			if c.lost != "" && !slices.Equal(salvaged.Findings[0].Lost, []string{c.lost}) {
				t.Errorf("lost %q, want %q", salvaged.Findings[0].Lost, c.lost)
			}
		})
	}
}

func TestDamageCostsOneBatchOfARound(t *testing.T) {
	disk, tasks := faultdisk.New(1, smallFile), &stepper{random: rand.New(rand.NewPCG(1, 1))}
	h := storetest.Open(t, start(t, disk, tasks), 1)
	for _, round := range [][]string{{"a=first", "b=second", "c=third"}, {"d=later"}} {
		tasks.tasks = nil
		for _, write := range round {
			h.Submit(storetest.Batch(write), func(persistence.Index, error) {})
		}
		tasks.step()
	}
	disk.Spoil("1.journal", func(b []byte) []byte { return bytes.Replace(b, []byte("second"), []byte("secund"), 1) })
	salvaged, err := journal.Salvage(disk, disk.Mark())
	if want := storetest.Batch("a=first", "c=third", "d=later"); err != nil || !reflect.DeepEqual(salvaged.Writes[0].Batch, want) {
		t.Fatalf("saved %q, %v", salvaged.Writes[0].Batch, err)
	}
}

func TestTornLastWriteIsCutOff(t *testing.T) {
	disk := crashed(t)
	disk.Spoil("2.journal", zero(3*block+90, 4*block))
	store := start(t, disk, &stepper{})
	if got := storetest.Read(t, storetest.Open(t, store, 1)); len(got) != 8 || store.TornBytes == 0 {
		t.Fatalf("recovered %d messages, and cut off %d bytes", len(got), store.TornBytes)
	}
}

func TestALastWriteWithADamagedHeaderCountsAsTorn(t *testing.T) {
	if store := start(t, crashed(t), &stepper{}); store.TornBytes != 0 {
		t.Fatalf("cut %d bytes off a sound journal", store.TornBytes)
	}
	const headerBytes = 48
	for at := range headerBytes {
		for kept, change := range map[int]func([]byte) []byte{
			8: flip(3*block + at),
			6: func(b []byte) []byte { return flip(block + at)(zero(2*block, 4*block)(b)) }, // the first of its file
		} {
			disk := crashed(t)
			disk.Spoil("2.journal", change)
			store := start(t, disk, &stepper{})
			if got := storetest.Read(t, storetest.Open(t, store, 1)); len(got) != kept || store.TornBytes == 0 {
				t.Fatalf("byte %d: recovered %d messages, want %d, and cut off %d bytes", at, len(got), kept, store.TornBytes)
			}
		}
	}
}

// FuzzRecovery overwrites any part of any file: what is then served must be what was stored.
func FuzzRecovery(f *testing.F) {
	f.Add(uint8(1), uint16(block+48), []byte{0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Add(uint8(2), uint16(3*block+53), []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, file uint8, at uint16, noise []byte) {
		disk := crashed(t)
		disk.Spoil(string('0'+rune(file%3))+".journal", func(b []byte) []byte { copy(b[int(at)%len(b):], noise); return b })
		store, err := disk.Start(commit.Options{Host: &stepper{}})
		if errors.Is(err, persistence.ErrDamaged) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		for key, value := range storetest.Read(t, storetest.Open(t, store, 1)) {
			if !bytes.Equal(value, storetest.Noise(keys.Number([]byte(key), 1), 100)) {
				t.Fatalf("%s has changed", keys.Describe([]byte(key)))
			}
		}
	})
}
