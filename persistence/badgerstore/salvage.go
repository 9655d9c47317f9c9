package badgerstore

import (
	"bytes"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"slices"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
)

// Wreck reads a state's files without Badger, which would refuse, or tidy away, what is damaged.
// It changes nothing, and holds the index in memory.
type Wreck struct {
	// Findings grows as Each reads the values.
	Findings []*damage.Finding

	dir     string
	index   map[string]logEntry // each key's latest version
	ledger  ledger
	counted bool // the ledger was found
	log     *os.File
	byFile  map[string]*damage.Finding
	// The file of the last value that could not be read, and the bytes that stand in its place.
	culprit string
	spoiled []byte
}

// Inspect reads the index of a state that is not open.
func Inspect(dir string) (*Wreck, error) {
	w := &Wreck{dir: dir, index: map[string]logEntry{}, byFile: map[string]*damage.Finding{}}
	tables, finding := manifestTables(dir)
	if finding != nil || len(tables) == 0 {
		w.note(finding)
		files, err := list(dir, tableFile)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			tables = append(tables, file.path)
		}
	}
	for _, path := range tables {
		w.note(readTable(path, w.enter))
	}
	logs, err := list(dir, memtableLog)
	if err != nil {
		return nil, err
	}
	for _, file := range logs {
		content, _, err := readLog(file.path)
		if err != nil {
			return nil, err
		}
		w.replay(file.path, content)
	}
	if w.ledger, w.counted = decodeLedger(w.index[string(ledgerKey)].value); !w.counted {
		w.note(damage.In(dir, "the state's ledger is missing, so what was lost cannot be counted"))
	}
	return w, nil
}

func (w *Wreck) note(finding *damage.Finding) {
	if finding != nil {
		w.Findings = append(w.Findings, finding)
	}
}

// enter keeps an entry unless a later version is known. Of equal versions, the later read was moved later.
func (w *Wreck) enter(entry logEntry) {
	if known, found := w.index[string(entry.key)]; !found || entry.version >= known.version {
		w.index[string(entry.key)] = logEntry{bits: entry.bits, version: entry.version, value: bytes.Clone(entry.value)}
	}
}

// replay enters a memtable's finished transactions, and in a damaged log all that is left of them.
func (w *Wreck) replay(path string, content logContent) {
	entries := content.entries
	if finding := judgeMemtableLog(path, content); finding != nil {
		w.note(finding)
		entries = append(entries, content.stranded...)
	}
	for len(entries) > 0 && entries[len(entries)-1].bits&bitTxn != 0 {
		entries = entries[:len(entries)-1]
	}
	for _, entry := range entries {
		w.enter(entry)
	}
}

// Mark returns how much of the journal the state holds, or the zero mark if that is lost.
func (w *Wreck) Mark() commit.Mark { return w.ledger.mark }

// LiveBytes returns the size of the entries, or 0 if that is lost.
func (w *Wreck) LiveBytes() int64 { return w.ledger.liveBytes }

// Each visits every intact entry, a pack at a time, in the order of groups and then of keys.
func (w *Wreck) Each(visit func(commit.Write) error) (err error) {
	defer func() { err = errors.Join(err, w.closeLog()) }()
	var packs, entries int64
	for _, name := range slices.Sorted(maps.Keys(w.index)) {
		if name[0] != packTable || w.index[name].bits&bitDelete != 0 {
			continue
		}
		packs++
		if write := w.readPack([]byte(name)); len(write.Batch) > 0 {
			entries += int64(len(write.Batch))
			if err := visit(write); err != nil {
				return err
			}
		}
	}
	if w.counted && (packs != w.ledger.packs || entries != w.ledger.entries && w.ledger.guesses == 0) {
		w.note(damage.In(w.dir, "%d records can be read where %d were stored", entries, w.ledger.entries))
	}
	return nil
}

func (w *Wreck) readPack(key []byte) commit.Write {
	group, last := splitPackKey(key)
	write := commit.Write{Group: group}
	pack, _ := w.appendValue(nil, key)
	records, ok := decodePack(nil, pack)
	if !ok || len(records) == 0 {
		records = w.sift(key)
	}
	for _, r := range records {
		entry := persistence.Entry{Key: slices.Concat(commit.Stem(last), r.suffix)}
		if entry.Value, ok, _ = content(r, w.appendValue); ok {
			write.Batch = append(write.Batch, entry)
		} else {
			w.lose(damage.Record(group, entry.Key))
		}
	}
	return write
}

// sift returns what is intact of a pack that could not be read, and names the gaps.
func (w *Wreck) sift(key []byte) []record {
	group, last := splitPackKey(key)
	stem := commit.Stem(last)
	var records []record
	for _, r := range siftPack(w.spoiled) {
		// Whatever does not fit the pack's order was a part of some body.
		fits := len(r.suffix) > 0 && len(stem) < len(last) && r.suffix[0] <= last[len(stem)]
		if n := len(records); fits && (n == 0 || bytes.Compare(records[n-1].suffix, r.suffix) < 0) {
			records = append(records, r)
		}
	}
	if len(records) == 0 {
		w.lose(describePack(key))
		return nil
	}
	name := func(position int) string { return damage.Record(group, append(slices.Clip(stem), byte(position))) }
	if first := records[0]; !bytes.HasPrefix(w.spoiled[w.spoiledHead(key):], first.append(nil)) {
		w.lose("one or more messages just before " + name(int(first.suffix[0])))
	}
	next := int(records[0].suffix[0])
	ends := append(slices.Clip(records), record{})
	if bytes.HasSuffix(w.spoiled[:len(w.spoiled)-crc32.Size], records[len(records)-1].append(nil)) {
		ends = records // the slots after the last record were never used
	}
	for _, r := range ends {
		upTo := int(last[len(stem)]) + 1
		if r.suffix != nil {
			upTo = int(r.suffix[0])
		}
		for ; next < upTo; next++ {
			w.lose(name(next) + ", unless it had been consumed")
		}
		next = upTo + 1
	}
	_ = w.finding() // the pack is damaged, even if every record is there
	return records
}

// spoiledHead returns where the value starts in the log entry that could not be read.
func (w *Wreck) spoiledHead(key []byte) int {
	const versionBytes = 8
	at := bytes.Index(w.spoiled, key)
	return min(max(at, 0)+len(key)+versionBytes, len(w.spoiled))
}

func (w *Wreck) lose(what string) {
	finding := w.finding()
	finding.Lost = append(finding.Lost, what)
}

// finding returns the finding for the file of the last value that could not be read.
func (w *Wreck) finding() *damage.Finding {
	finding := w.byFile[w.culprit]
	if finding == nil {
		finding = damage.In(w.culprit, "values are missing or fail their checksum")
		w.byFile[w.culprit] = finding
		w.note(finding)
	}
	return finding
}

// appendValue appends a key's value, or nothing if it cannot be read, whatever the cause.
func (w *Wreck) appendValue(b, key []byte) ([]byte, error) {
	entry, found := w.index[string(key)]
	if !found || entry.bits&bitDelete != 0 {
		w.culprit, w.spoiled = w.dir, nil
		return b, nil
	}
	if entry.bits&bitPointer == 0 {
		return append(b, entry.value...), nil
	}
	p, _ := decodePointer(entry.value)
	path, raw := valueLogPath(w.dir, uint64(p.file)), make([]byte, p.length)
	if w.readAt(path, raw, int64(p.offset)) == nil {
		if stored, n := decodeLogEntry(raw); n > 0 && bytes.Equal(stored.key, key) {
			return append(b, stored.value...), nil
		}
	}
	w.culprit, w.spoiled = path, raw
	return b, nil
}

func (w *Wreck) readAt(path string, b []byte, offset int64) (err error) {
	if w.log == nil || w.log.Name() != path {
		if err := w.closeLog(); err != nil {
			return err
		}
		if w.log, err = os.Open(path); err != nil {
			return err
		}
	}
	_, err = w.log.ReadAt(b, offset)
	return err
}

func (w *Wreck) closeLog() error {
	log := w.log
	if w.log = nil; log == nil {
		return nil
	}
	return log.Close()
}
