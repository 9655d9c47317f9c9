package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
)

// FileName is the log's, in the data folder. It has one entry on each line, as JSON. Of the lines with one ID, the highest count holds.
const FileName = "audit.jsonl"

const (
	syncDelay, retryDelay = time.Second, 5 * time.Second
	// compactionPause follows an attempt that has failed, which may have taken a disk's last room for a moment.
	compactionPause = time.Minute
	maxLineBytes    = 64 << 10
	// spareLines is how many more lines than entries there may be, before the file is written anew.
	spareLines = 4000
	// mostLines bounds a file that cannot be written anew.
	mostLines = 100_000
)

// file is where a Log is kept. While it cannot be written, the entries wait in memory.
type file struct {
	mu      sync.Mutex // taken before the Log's
	path    string
	log     *zap.Logger
	lines   int
	torn    bool // it may end within a line
	failing bool
	timer   *time.Timer // nil unless something has yet to be written or synced
	closed  bool
	begun   uint64 // counts the changes that have been pending

	compactionFailed time.Time
}

func (f *file) open(folder string, log *zap.Logger, take func(Entry)) {
	f.path, f.log = filepath.Join(folder, FileName), log
	in, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	} else if err == nil {
		defer in.Close()
		err = f.read(in, take)
	}
	if err != nil {
		log.Warn("a part of the audit log cannot be read", zap.String("file", f.path), zap.Error(err))
	}
}

// read passes over what is no entry. A last line that a power cut has torn is cut off, since it would stop other programs that read the file.
func (f *file) read(in io.Reader, take func(Entry)) (damage error) {
	var size, wholeLines int64 // in bytes
	for lines := bufio.NewReaderSize(in, maxLineBytes); ; f.lines++ {
		line, err := lines.ReadSlice('\n')
		if size += int64(len(line)); err == nil {
			wholeLines = size
		}
		var e Entry
		switch f.torn = size > wholeLines; {
		case json.Unmarshal(line, &e) == nil:
			take(e)
		case f.torn && errors.Is(err, io.EOF):
			f.torn, damage = os.Truncate(f.path, wholeLines) != nil, errors.New("its last line is torn")
		case len(bytes.TrimSpace(line)) > 0:
			damage = errors.New("a line is no entry")
		}
		if errors.Is(err, io.EOF) {
			return damage
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// save has what is new written, now or soon, and then synced.
func (l *Log) save(now bool) {
	f := &l.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	if now && !f.failing {
		l.write(false)
	}
	l.syncSoon()
}

// syncSoon needs the file's lock.
func (l *Log) syncSoon() {
	if l.file.timer == nil {
		l.file.timer = time.AfterFunc(syncDelay, l.sync)
	}
}

func (l *Log) sync() {
	f := &l.file
	f.mu.Lock()
	if f.timer = nil; f.closed {
		f.mu.Unlock()
		return
	}
	if l.write(true); f.failing {
		f.timer = time.AfterFunc(retryDelay, l.sync)
	}
	f.mu.Unlock()
	f.sync() // without the lock, for which requests wait
}

func (f *file) sync() {
	for _, path := range append(f.pendingFiles(), f.pending(), f.path, filepath.Dir(f.path)) {
		open, err := os.Open(path)
		if err == nil {
			err = cmp.Or(open.Sync(), open.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EINVAL) { // some file systems sync no folder
			f.log.Error("the audit log cannot be synced", zap.Error(err))
		}
	}
}

// Close writes and syncs what is left. Later entries are kept only in memory.
func (l *Log) Close() {
	f := &l.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil && !f.closed {
		f.timer.Stop()
		l.write(true)
		f.sync()
	}
	f.closed = true
}

// write adds what is new to the file. With mayCompact, it may write the whole file anew.
func (l *Log) write(mayCompact bool) {
	f := &l.file
	l.mu.Lock()
	ids := slices.Collect(maps.Keys(l.unwritten))
	fresh := l.withIDs(ids)
	var all []*Entry
	if mayCompact && f.lines > len(l.rows)+spareLines && time.Since(f.compactionFailed) > compactionPause {
		all = l.withIDs(slices.Collect(maps.Keys(l.rows)))
	}
	clear(l.unwritten)
	l.mu.Unlock()

	var err error
	if all == nil || !f.replace(all) { // there may be room for a few lines, if not for a second copy
		err = f.extend(fresh)
	}
	if err != nil {
		l.mu.Lock()
		for _, id := range ids {
			if l.rows[id] != nil {
				l.unwritten[id] = true
			}
		}
		l.mu.Unlock()
	}
	if err != nil && !f.failing {
		f.log.Error("the audit log cannot be written; its new entries wait in memory", zap.Error(err))
	} else if err == nil && f.failing {
		f.log.Info("the audit log is written again")
	}
	f.failing = err != nil
}

// appendLines sorts the entries, the oldest first.
func appendLines(text []byte, entries []*Entry) []byte {
	slices.SortFunc(entries, compare)
	lines := bytes.NewBuffer(text)
	encoder := json.NewEncoder(lines)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		_ = encoder.Encode(e) // strings always encode
	}
	return lines.Bytes()
}

// extend takes back a write that has failed halfway, or else each retry would fill whatever room had been freed.
func (f *file) extend(entries []*Entry) error {
	if f.lines > mostLines {
		return errors.New("it is too long, and cannot be written anew")
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size, err := out.Seek(0, io.SeekEnd)
	if err != nil {
		return cmp.Or(err, out.Close())
	}
	var text []byte
	if f.torn {
		text = []byte("\n")
	}
	if _, err = out.Write(appendLines(text, entries)); err == nil {
		f.torn, f.lines = false, f.lines+len(entries)
	} else if out.Truncate(size) != nil {
		f.torn = true
	}
	return cmp.Or(err, out.Close())
}

// replace reports whether the file now holds just these entries.
func (f *file) replace(entries []*Entry) bool {
	fresh := f.path + ".new"
	out, err := os.OpenFile(fresh, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		_, err = out.Write(appendLines(nil, entries))
		err = cmp.Or(err, out.Sync(), out.Close())
	}
	if err == nil {
		err = os.Rename(fresh, f.path)
	}
	if err != nil {
		_ = os.Remove(fresh) // it may not have been made
		f.compactionFailed = time.Now()
		f.log.Warn("the audit log cannot be written anew, and keeps its old lines for now", zap.Error(err))
		return false
	}
	f.torn, f.lines = false, len(entries)
	return true
}
