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
	maxLineBytes          = 64 << 10
	// spareLines is how many more lines than entries there may be, before the file is written anew.
	spareLines = 4000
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

// read passes over what is no entry, such as the line that a power cut has torn.
func (f *file) read(in io.Reader, take func(Entry)) (damage error) {
	for lines := bufio.NewReaderSize(in, maxLineBytes); ; f.lines++ {
		line, err := lines.ReadSlice('\n')
		var e Entry
		if f.torn = len(line) > 0 && err != nil; json.Unmarshal(line, &e) == nil {
			take(e)
		} else if len(bytes.TrimSpace(line)) > 0 {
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
	if f.timer == nil {
		f.timer = time.AfterFunc(syncDelay, l.sync)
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
	for _, path := range []string{f.path, filepath.Dir(f.path)} {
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
	ids, anew := slices.Collect(maps.Keys(l.unwritten)), mayCompact && f.lines > len(l.rows)+spareLines
	if anew {
		ids = slices.Collect(maps.Keys(l.rows))
	}
	entries := l.withIDs(ids)
	clear(l.unwritten)
	l.mu.Unlock()

	slices.SortFunc(entries, compare)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		_ = encoder.Encode(e) // strings always encode
	}
	var err error
	if anew {
		err = f.replace(text.Bytes(), len(entries))
	} else {
		err = f.extend(text.Bytes(), len(entries))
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

func (f *file) extend(text []byte, lines int) error {
	if f.torn {
		text = append([]byte("\n"), text...)
	}
	err := writeFile(f.path, os.O_APPEND, text, false)
	if f.torn = err != nil; err == nil {
		f.lines += lines
	}
	return err
}

func (f *file) replace(text []byte, lines int) error {
	fresh := f.path + ".new"
	err := writeFile(fresh, os.O_TRUNC, text, true)
	if err == nil {
		err = os.Rename(fresh, f.path)
	}
	if err != nil {
		_ = os.Remove(fresh) // it may not have been made
		return err
	}
	f.torn, f.lines = false, lines
	return nil
}

func writeFile(path string, mode int, text []byte, sync bool) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	if _, err = out.Write(text); err == nil && sync {
		err = out.Sync()
	}
	return cmp.Or(err, out.Close())
}
