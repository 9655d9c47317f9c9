package journal

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// mappedBytes is the size from which a file's image is kept outside Go's heap. Inside, it would
// count in full however little is written, and earn as much again in room for garbage.
const mappedBytes = 1 << 20

// mapping is memory outside the heap. Its bytes are valid for as long as the mapping itself is reachable.
type mapping struct{ bytes []byte }

func newMapping(size int) (*mapping, error) {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	m := &mapping{bytes: b}
	runtime.AddCleanup(m, func(b []byte) { _ = unix.Munmap(b) }, b) // it fails only for what was never mapped
	return m, nil
}

// release gives the pages back to the system, and leaves the bytes undefined.
func (m *mapping) release() { _ = unix.Madvise(m.bytes, unix.MADV_DONTNEED) } // if it fails they only stay
