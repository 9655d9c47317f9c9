package faultdisk

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"

	"actormq/persistence/journal"
)

// sectorBytes is the most that a disk writes wholly or not at all.
const sectorBytes = 512

// content is a file: what reads see, and what a power cut is sure to leave.
type content struct {
	name          string
	seen, durable []byte
	dirty         []span
}

type span struct{ start, end int }

func resize(b []byte, size int) []byte {
	if size <= len(b) {
		return b[:size]
	}
	return append(b, make([]byte, size-len(b))...)
}

func (c *content) sync() {
	c.durable = resize(c.durable, len(c.seen))
	for _, s := range c.dirty {
		c.keep(s.start, s.end)
	}
	c.dirty = nil
}

func (c *content) keep(start, end int) {
	if end = min(end, len(c.seen), len(c.durable)); start < end {
		copy(c.durable[start:end], c.seen[start:end])
	}
}

// losePower keeps none, all, the start, or any sectors of each write that was not synced.
func (c *content) losePower(random *rand.Rand) {
	if random.IntN(2) == 0 {
		c.durable = resize(c.durable, len(c.seen))
	}
	for _, s := range c.dirty {
		switch random.IntN(4) {
		case 0:
			c.keep(s.start, s.end)
		case 1:
			c.keep(s.start, s.start+random.IntN(s.end-s.start+1))
		case 2:
			for at := s.start; at < s.end; at += sectorBytes {
				if random.IntN(4) > 0 {
					c.keep(at, min(at+sectorBytes, s.end))
				}
			}
		}
	}
	c.seen, c.dirty = bytes.Clone(c.durable), nil
}

// Create implements journal.Disk.
func (d *Disk) Create(name string) (journal.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := &content{name: name}
	d.files = append(d.files, c)
	return &file{content: c, disk: d, boot: d.boot}, nil
}

// Open implements journal.Disk.
func (d *Disk) Open(name string) (journal.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.files, func(c *content) bool { return c.name == name })
	if i < 0 {
		return nil, fs.ErrNotExist
	}
	return &file{content: d.files[i], disk: d, boot: d.boot}, nil
}

// Spoil replaces a file's bytes, as a bad disk would. If change returns nil, the file is gone.
func (d *Disk) Spoil(name string, change func([]byte) []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files = slices.DeleteFunc(d.files, func(c *content) bool {
		if c.name != name {
			return false
		}
		c.seen = change(c.seen)
		c.durable = bytes.Clone(c.seen)
		return c.seen == nil
	})
}

// file is a file as one boot sees it.
type file struct {
	*content
	disk *Disk
	boot int
}

func (f *file) Name() string { return f.name }

func (f *file) Close() error { return nil }

func (f *file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return int64(len(f.seen)), nil
}

func (f *file) ReadAt(b []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if n := copy(b, f.seen[min(int(offset), len(f.seen)):]); n < len(b) {
		return n, io.EOF
	}
	return len(b), nil
}

func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	s := span{int(offset), int(offset) + len(b)}
	err := f.disk.step(f.boot, func(bool) {
		f.seen = resize(f.seen, max(len(f.seen), s.end))
		copy(f.seen[s.start:], b)
		f.dirty = append(f.dirty, s)
	})
	if err != nil {
		return 0, err
	}
	return len(b), nil
}

func (f *file) Truncate(size int64) error {
	return f.disk.step(f.boot, func(bool) { f.seen = resize(f.seen, int(size)) })
}

func (f *file) Sync() error {
	return f.disk.step(f.boot, func(last bool) {
		if last {
			return
		}
		if len(f.dirty) > 0 {
			f.disk.lastSynced.content, f.disk.lastSynced.span = f.content, f.dirty[len(f.dirty)-1]
		}
		f.sync()
	})
}
