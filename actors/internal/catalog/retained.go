package catalog

import (
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"actormq/actors/internal/record"
	"actormq/internal/base/pack"
)

// Retained is the topics that have a retained message, with its size, in the order of their stored keys.
// It is a sorted list of small pages, which hold no pointers. The zero value is empty.
type Retained struct {
	// Expiry is a time before which none of the messages expires, or 0 if none does.
	Expiry int64

	pages []page            // none is empty
	long  map[string]string // the names that their keys cut short, by key
	count int
	bytes int64
}

// page is a sorted run of entries. Each is a key, without its first byte and behind its length, and a size in four bytes.
type page []byte

const (
	pageBytes = 1024
	sizeBytes = 4
)

// entry returns the key at an offset, and the offset of the next. The size is just before that.
func (p page) entry(at int) (key []byte, next int) {
	length, skip := binary.Uvarint(p[at:])
	end := at + skip + int(length)
	return p[at+skip : end], end + sizeBytes
}

func (p page) sizeBefore(next int) int { return int(binary.LittleEndian.Uint32(p[next-sizeBytes:])) }

// Len is the number of topics.
func (r *Retained) Len() int { return r.count }

// Bytes is the sum of the sizes.
func (r *Retained) Bytes() int64 { return r.bytes }

// seek returns the page in which a key belongs, the offset of the first entry that is not below it, and whether that is the key's.
func (r *Retained) seek(key string) (n, at int, found bool) {
	if len(r.pages) == 0 {
		return 0, 0, false
	}
	n = sort.Search(len(r.pages)-1, func(i int) bool {
		first, _ := r.pages[i+1].entry(0)
		return string(first) > key
	})
	for p := r.pages[n]; at < len(p); {
		have, next := p.entry(at)
		if string(have) >= key {
			return n, at, string(have) == key
		}
		at = next
	}
	return n, at, false
}

// Size returns that of a topic's retained message, or 0 if it has none.
func (r *Retained) Size(topic string) int {
	n, at, found := r.seek(record.RetainedOrder(topic))
	if !found {
		return 0
	}
	_, next := r.pages[n].entry(at)
	return r.pages[n].sizeBefore(next)
}

// Set notes the size of a topic's retained message, or with 0 that it has none. It returns the size before.
func (r *Retained) Set(topic string, size int) (old int) {
	key := record.RetainedOrder(topic)
	if size == 0 {
		return r.remove(key)
	}
	n, at, found := r.seek(key)
	if !found {
		n, at = r.insert(n, at, key)
		r.count++
	}
	if key != topic {
		if r.long == nil {
			r.long = make(map[string]string)
		}
		r.long[key] = topic
	}
	p := r.pages[n]
	_, next := p.entry(at)
	old = p.sizeBefore(next)
	binary.LittleEndian.PutUint32(p[next-sizeBytes:], uint32(size))
	r.bytes += int64(size - old)
	return old
}

// insert makes an entry where seek says that it belongs, and returns where it is now.
func (r *Retained) insert(n, at int, key string) (int, int) {
	var short [128]byte
	entry := append(pack.Text(short[:0], key), 0, 0, 0, 0)
	switch {
	case len(r.pages) == 0:
		r.pages = []page{nil}
	case len(r.pages[n])+len(entry) <= pageBytes:
	case at == len(r.pages[n]) && n == len(r.pages)-1: // keys that come in order, as in a load, leave full pages
		r.pages, n, at = append(r.pages, make(page, 0, pageBytes)), n+1, 0
	default:
		if cut := r.split(n); cut > 0 && at > cut {
			n, at = n+1, at-cut
		}
	}
	if p := r.pages[n]; len(r.pages) > 1 && len(p)+len(entry) > cap(p) {
		r.pages[n] = append(make(page, 0, max(len(p)+len(entry), pageBytes)), p...)
	}
	r.pages[n] = slices.Insert(r.pages[n], at, entry...)
	return n, at
}

// split moves the second half of a page to a new one, and returns where it was cut. A page of one entry stays, and gives 0.
func (r *Retained) split(n int) (cut int) {
	p := r.pages[n]
	for _, next := p.entry(0); next < len(p) && cut < len(p)/2; _, next = p.entry(cut) {
		cut = next
	}
	if cut > 0 {
		r.pages = slices.Insert(r.pages, n+1, slices.Clone(p[cut:]))
		r.pages[n] = slices.Clone(p[:cut]) // one half is often never added to
	}
	return cut
}

func (r *Retained) remove(key string) (old int) {
	n, at, found := r.seek(key)
	if !found {
		return 0
	}
	p := r.pages[n]
	_, next := p.entry(at)
	old = p.sizeBefore(next)
	r.count, r.bytes = r.count-1, r.bytes-int64(old)
	delete(r.long, key)
	p = slices.Delete(p, at, next)
	if r.pages[n] = p; n > 0 && len(r.pages[n-1])+len(p) <= pageBytes/2 {
		r.pages[n-1], p = append(r.pages[n-1], p...), nil
	}
	if len(p) == 0 {
		r.pages = slices.Delete(r.pages, n, n+1)
	}
	return old
}

// From yields the topics whose record.RetainedOrder is not below the given one. Nothing may change meanwhile.
func (r *Retained) From(order string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for n, at, _ := r.seek(order); n < len(r.pages); n, at = n+1, 0 {
			p := r.pages[n]
			for text := string(p); at < len(p); { // one copy serves all the page's names
				key, next := p.entry(at)
				topic := text[next-sizeBytes-len(key) : next-sizeBytes]
				if whole, cut := r.long[topic]; cut {
					topic = whole
				}
				if at = next; !yield(topic) {
					return
				}
			}
		}
	}
}
