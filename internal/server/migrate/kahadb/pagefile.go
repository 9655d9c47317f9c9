package kahadb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"os"
	"regexp"
	"strconv"

	"actormq/internal/base/body/javadata"
)

// An index is a file of pages, after a header of Java properties. A value that is too long for its page goes on in others.
// Pages have no checksum, so whoever reads them has to check what they say.
const (
	pageFileHeaderBytes = 4096
	pageHeaderBytes     = 1 + 8 + 8 + 4 // type, transaction, next, unused
	partPage, lastPage  = 1, 2
	noPage              = -1

	mostValueBytes = 64 << 20
	mostTreeDepth  = 32
)

var (
	errBadIndex = errors.New("is damaged")

	pageSizeProperty = regexp.MustCompile(`(?m)^pageSize=(\d{1,7})\r?$`)
	cleanProperty    = regexp.MustCompile(`(?m)^cleanShutdown=true\r?$`)
)

// pageFile reads an index. After a failure every value reads as empty, and err says why.
type pageFile struct {
	data, redo *os.File
	pageBytes  int64
	isClean    bool
	// redone has the offsets in redo of the pages whose last write a crash may have torn.
	redone map[int64]int64
	// reads are those left. No page is read more than once, so they run out only in a loop.
	reads int64
	err   error
}

// openPageFile takes the path without its ".data".
func openPageFile(path string) (*pageFile, error) {
	data, err := os.Open(path + ".data")
	if err != nil {
		return nil, err
	}
	p, header := &pageFile{data: data}, make([]byte, pageFileHeaderBytes)
	info, err := data.Stat()
	if err == nil {
		_, err = data.ReadAt(header, 0)
	}
	if size := pageSizeProperty.FindSubmatch(header); size != nil {
		p.pageBytes, _ = strconv.ParseInt(string(size[1]), 10, 64) // they are digits
	}
	if err != nil || p.pageBytes <= pageHeaderBytes {
		p.close()
		return nil, fmt.Errorf("%w: it has no header", errBadIndex)
	}
	if p.isClean = len(cleanProperty.FindAll(header, -1)) == 2; !p.isClean { // the header is written twice
		p.readRedo(path + ".redo")
	}
	p.reads = 2 * (info.Size()/p.pageBytes + int64(len(p.redone)))
	return p, nil
}

// readRedo finds the pages that ActiveMQ would write again at its next start. If that file is torn, they had not been touched.
func (p *pageFile) readRedo(path string) {
	var err error
	if p.redo, err = os.Open(path); err != nil {
		return
	}
	header, page := make([]byte, 8+8+4), make([]byte, 8+p.pageBytes)
	if _, err := p.redo.ReadAt(header, 0); err != nil {
		return
	}
	sum, pages := adler32.New(), make(map[int64]int64)
	for i := range int64(binary.BigEndian.Uint32(header[16:])) {
		offset := pageFileHeaderBytes + i*int64(len(page))
		if _, err := p.redo.ReadAt(page, offset); err != nil {
			return
		}
		_, _ = sum.Write(page[8:]) // a hash takes anything
		pages[int64(binary.BigEndian.Uint64(page))] = offset + 8
	}
	if uint64(sum.Sum32()) == binary.BigEndian.Uint64(header[8:]) {
		p.redone = pages
	}
}

func (p *pageFile) close() {
	_, _ = p.data.Close(), p.redo.Close() // they were only read, and redo may be nil
}

func (p *pageFile) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%w: %s", errBadIndex, fmt.Sprintf(format, args...))
	}
}

// value returns a reader of what begins in a page.
func (p *pageFile) value(id int64) *javadata.Reader {
	var value []byte
	for p.err == nil {
		file, offset, page := p.data, pageFileHeaderBytes+id*p.pageBytes, make([]byte, p.pageBytes)
		if redone, ok := p.redone[id]; ok {
			file, offset = p.redo, redone
		}
		_, err := file.ReadAt(page, offset)
		next := int64(binary.BigEndian.Uint64(page[9:]))
		switch p.reads--; {
		case err != nil || id < 0:
			p.fail("it has no page %d", id)
		case p.reads < 0 || len(value) > mostValueBytes:
			p.fail("its pages form a loop")
		case page[0] == partPage:
			value, id = append(value, page[pageHeaderBytes:]...), next
		case page[0] != lastPage || next < pageHeaderBytes || next > p.pageBytes:
			p.fail("page %d is not in use", id)
		case value == nil:
			return javadata.NewReader(page[pageHeaderBytes:next])
		default:
			return javadata.NewReader(append(value, page[pageHeaderBytes:next]...))
		}
	}
	return javadata.NewReader(nil)
}

// end checks that a page's value has been read exactly.
func (p *pageFile) end(id int64, r *javadata.Reader) {
	if r.Err() != nil || len(r.Rest()) > 0 {
		p.fail("page %d cannot be read", id)
	}
}

// tree is a B-tree in a page file.
type tree[K, V any] struct {
	file  *pageFile
	root  int64
	key   func(*javadata.Reader) K
	value func(*javadata.Reader) V
}

// all yields its entries in order.
func (t tree[K, V]) all(yield func(K, V) bool) { t.walk(t.root, 0, yield) }

func (t tree[K, V]) walk(id int64, depth int, yield func(K, V) bool) bool {
	r := t.file.value(id)
	var keys []K
	for n := r.Uint16(); n > 0 && r.Err() == nil; n-- {
		keys = append(keys, t.key(r))
	}
	var children []int64
	var values []V
	if isBranch := r.Bool(); isBranch {
		for range len(keys) + 1 {
			children = append(children, r.Int64())
		}
	} else {
		for range keys {
			values = append(values, t.value(r))
		}
		r.Int64() // the next leaf
	}
	if t.file.end(id, r); depth > mostTreeDepth {
		t.file.fail("its pages form a loop")
	}
	for _, child := range children {
		if t.file.err != nil || !t.walk(child, depth+1, yield) {
			return false
		}
	}
	for i, value := range values {
		if t.file.err != nil || !yield(keys[i], value) {
			return false
		}
	}
	return t.file.err == nil
}

// readList reads a linked list of pages whose entries have text for keys.
func readList[V any](p *pageFile, head int64, value func(*javadata.Reader) V) map[string]V {
	entries := make(map[string]V)
	for id := head; id != noPage && p.err == nil; {
		r := p.value(id)
		next := r.Int64()
		for n := r.Uint16(); n > 0 && r.Err() == nil; n-- {
			key := string(readText(r))
			entries[key] = value(r)
		}
		p.end(id, r)
		id = next
	}
	return entries
}

func readText(r *javadata.Reader) []byte { return javadata.Text(r.ShortBlock()) }

func readLocation(r *javadata.Reader) location {
	return locationOf(uint32(r.Int32()), int64(r.Int32()))
}

// readOptionalLocation returns 0 for none.
func readOptionalLocation(r *javadata.Reader) location {
	if !r.Bool() {
		return 0
	}
	return readLocation(r)
}
