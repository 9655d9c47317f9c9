package kahadb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"maps"
	"math"
	"slices"
	"strings"
)

// A journal file is a run of batches. Each has a header with its length and its Adler-32, which is 0 if checksums
// were off, and then records: a length that counts itself, a type, and a command. After the last batch comes an end mark or,
// from older brokers, zeros.
const (
	batchMagic       = "\x00\x00\x00\x1c\x02WRITE BATCH"
	batchHeaderBytes = len(batchMagic) + 4 + 8
	endMark          = "-qMa4"
	recordHeadBytes  = 4 + 1
	userRecord       = 1
	// mostBatchBytes is well above the largest message that can be imported, and bounds what a damaged length costs.
	mostBatchBytes = 256 << 20
)

// cutRecord takes the first record off a batch.
func cutRecord(b []byte) (body, rest []byte, ok bool) {
	if len(b) < recordHeadBytes || b[4] != userRecord {
		return nil, nil, false
	}
	size := int64(binary.BigEndian.Uint32(b))
	if size < recordHeadBytes || size > int64(len(b)) {
		return nil, nil, false
	}
	return b[recordHeadBytes:size], b[size:], true
}

// segment is a part of a file to replay.
//
// To free an old file, ActiveMQ copies its acknowledgements and commits to a new one. Replayed there, an acknowledgement
// would remove a message that has since come back under its id. So they are replayed in the place of the file that they came
// from. After a restart ActiveMQ may append to such a new file, which then has two segments.
type segment struct {
	file      *journalFile
	forwarded bool   // it is the copies at the start of the file, and else the rest
	place     uint32 // the file in whose place it is replayed
}

func (j *journal) segments() (segments []segment, _ error) {
	sources := make(map[uint32]uint32)
	for i := range j.files {
		f, first := &j.files[i], new(command)
		segments = append(segments, segment{file: f, place: f.number})
		switch err := j.commandAt(locationOf(f.number, int64(batchHeaderBytes)), first); {
		case isIOError(err):
			return nil, err
		case err == nil && first.kind == rewrittenFile && first.sourceFile < f.number:
			sources[f.number] = cmp.Or(sources[first.sourceFile], first.sourceFile)
			if j.file(first.sourceFile) == nil {
				segments = append(segments, segment{f, true, sources[f.number]})
			}
		}
	}
	slices.SortStableFunc(segments, func(a, b segment) int { return cmp.Compare(a.place, b.place) })
	return segments, nil
}

// span is a run of locations.
type span struct{ from, to location }

// scanner replays a journal.
type scanner struct {
	*journal
	findings *Findings
	// visit gets each intact command, which is valid during the call, with where it is and where it counts as being.
	visit func(c *command, at, order location)

	// unread is all that was not replayed, beside absent files: damage, and the end of each file.
	unread []span
	// last is the highest location that was replayed.
	last location
	// unfinished are writes that were cut short. That is damage only if the journal goes on after them.
	unfinished []Damage
	command    command
}

func (s *scanner) scan() error {
	defer s.release()
	segments, err := s.segments()
	if err != nil {
		return err
	}
	for _, part := range segments {
		if err := s.scanSegment(part); err != nil {
			return err
		}
	}
	for _, torn := range s.unfinished {
		if torn.Offset > 0 {
			s.findings.Note("%s: the last write was cut short, by a crash or a full disk, and is left out as ActiveMQ would leave it out", torn.Place)
		}
	}
	return nil
}

// pass is the state of one segment's scan.
type pass struct {
	segment
	inCopies bool // it is among the forwarded records
	done     bool
}

// wanted reports whether what is being read belongs to the segment.
func (p *pass) wanted() bool { return p.inCopies == p.forwarded }

func (s *scanner) scanSegment(part segment) error {
	p, offset := &pass{segment: part}, int64(0)
	for !p.done {
		records, next, problem, err := s.batchAt(p.file, offset)
		switch {
		case err != nil:
			return err
		case problem == "" && records != nil:
			s.replayBatch(p, offset+int64(batchHeaderBytes), records)
		case problem == "":
			next, p.done = max(p.file.size, offset), true
			s.unread = append(s.unread, span{locationOf(p.file.number, offset), locationOf(p.file.number, math.MaxUint32)})
		default:
			if next, err = s.skipDamage(p, offset, next, problem, describeLoss(records)); err != nil {
				return err
			}
		}
		if !p.forwarded {
			if err := s.progress.advance(next - offset); err != nil {
				return err
			}
		}
		offset = next
	}
	return nil
}

const noBatch = "no batch begins here"

// batchAt returns the records of the batch at an offset and where it ends, or nil at the end of the file's batches.
// With a problem, they are what its header claims, if it has one.
func (s *scanner) batchAt(f *journalFile, offset int64) (records []byte, next int64, problem string, err error) {
	head, err := s.read(f, offset, batchHeaderBytes)
	switch {
	case err != nil || len(head) == 0 || bytes.HasPrefix(head, []byte(endMark)):
		return nil, offset, "", err
	case len(head) < batchHeaderBytes || !bytes.HasPrefix(head, []byte(batchMagic)):
		return nil, offset, noBatch, nil
	}
	size, sum := int64(binary.BigEndian.Uint32(head[len(batchMagic):])), binary.BigEndian.Uint64(head[len(batchMagic)+4:])
	if next = offset + int64(batchHeaderBytes) + size; size == 0 || size > mostBatchBytes || next > math.MaxUint32 {
		return nil, offset, fmt.Sprintf("a batch claims %d bytes", size), nil
	}
	switch records, err = s.read(f, offset+int64(batchHeaderBytes), int(size)); {
	case int64(len(records)) < size:
		problem = "the file ends within a batch"
	case sum != 0 && sum != uint64(adler32.Checksum(records)):
		problem = "a batch fails its checksum"
	case !isRecords(records):
		problem = "a batch's records do not add up to its length"
	}
	return records, next, problem, err
}

func isRecords(b []byte) bool {
	for len(b) > 0 {
		_, rest, ok := cutRecord(b)
		if !ok {
			return false
		}
		b = rest
	}
	return true
}

func (s *scanner) replayBatch(p *pass, offset int64, records []byte) {
	for c := &s.command; len(records) > 0 && !p.done; {
		body, rest, _ := cutRecord(records)
		at, size := locationOf(p.file.number, offset), int64(len(records)-len(rest))
		records, offset = rest, offset+size
		err := c.parse(body)
		switch {
		case err != nil:
		case c.kind == rewrittenFile:
			p.inCopies = at.offset() == int64(batchHeaderBytes)
		case c.kind != removeMessage && c.kind != commit:
			p.inCopies, p.done = false, p.forwarded
		}
		switch {
		case !p.wanted():
		case err != nil:
			s.findings.Damaged(s.place(at), "%v; it may have been a message or an acknowledgement", err)
			s.unread = append(s.unread, span{at, at + location(size)})
		default:
			if !p.forwarded {
				s.goOn(at)
			}
			s.visit(c, at, locationOf(p.place, at.offset()))
		}
	}
}

// goOn is told of each record in its first place.
func (s *scanner) goOn(at location) {
	for _, d := range s.unfinished {
		s.findings.Damaged(d.Place, "%s", d.Problem)
	}
	s.unfinished, s.last = nil, at
}

// skipDamage reports a batch that cannot be read, and returns where the next begins.
func (s *scanner) skipDamage(p *pass, offset, claimedEnd int64, problem, loss string) (next int64, err error) {
	f := p.file
	after, err := s.read(f, claimedEnd, len(batchMagic))
	isWhole := claimedEnd > offset && (string(after) == batchMagic || bytes.HasPrefix(after, []byte(endMark)))
	isBlank := false
	if next = claimedEnd; err == nil && !isWhole {
		next, isBlank, isWhole, err = s.findBatch(f, offset)
	}
	if err != nil {
		return 0, err
	}
	s.unread = append(s.unread, span{locationOf(f.number, offset), locationOf(f.number, next)})
	damage := Damage{Place{f.path, offset}, fmt.Sprintf("%s, and %d bytes are left out: %s", problem, next-offset, loss)}
	switch isLast := next == f.size && !isWhole; {
	case !p.wanted():
	case isLast && isBlank && offset > 0: // the unused rest of the file
	case isLast && !p.forwarded && (isBlank || problem != noBatch || s.startsBatch(f, offset)):
		if len(s.unfinished) < mostFindings {
			s.unfinished = append(s.unfinished, damage)
		}
	default:
		s.findings.Damaged(damage.Place, "%s", damage.Problem)
	}
	return next, nil
}

// startsBatch reports whether a write got as far as part of a batch's header, over the end mark that was there.
func (s *scanner) startsBatch(f *journalFile, offset int64) bool {
	head, _ := s.read(f, offset, batchHeaderBytes) // it has just been read
	written := strings.TrimRight(string(head), "\x00")
	for n := range len(endMark) {
		if written == batchMagic[:n]+endMark[n:] {
			return true
		}
	}
	return strings.HasPrefix(batchMagic, written) || strings.HasPrefix(written, batchMagic)
}

// findBatch returns the offset of the first batch after a damaged one, or the file's size. It also reports whether all up to
// there is zeros, and whether that has an end mark, which a write that was cut short lacks. The mark that ends a preallocated file does not count.
func (s *scanner) findBatch(f *journalFile, damaged int64) (next int64, isBlank, hasEnd bool, _ error) {
	isBlank = true
	for offset := damaged; offset < f.size; offset += int64(windowBytes - len(batchMagic)) {
		b, err := s.read(f, offset, windowBytes)
		if err != nil {
			return 0, false, false, err
		}
		if at := bytes.Index(b[1:], []byte(batchMagic)); at >= 0 {
			return offset + 1 + int64(at), false, false, nil
		}
		if offset+int64(len(b)) > f.size-int64(len(endMark)) {
			b = b[:max(0, f.size-int64(len(endMark))-offset)]
		}
		isBlank, hasEnd = isBlank && bytes.Count(b, []byte{0}) == len(b), hasEnd || bytes.Contains(b, []byte(endMark))
	}
	return f.size, isBlank, hasEnd, nil
}

// describeLoss says what a damaged batch seems to have held.
func describeLoss(records []byte) string {
	const mostNamed = 5
	var c command
	counts := make(map[string]int)
	for body, rest, ok := cutRecord(records); ok; body, rest, ok = cutRecord(rest) {
		if records = rest; c.parse(body) != nil {
			counts["unreadable records"]++
		} else if what := c.describe(); counts[what] > 0 || len(counts) < mostNamed {
			counts[what]++
		} else {
			counts["other records"]++
		}
	}
	const anything = "messages may be missing, and acknowledged ones may come back"
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", what, counts[what]))
	}
	switch {
	case len(parts) == 0:
		return anything
	case len(records) > 0:
		parts = append(parts, "more that cannot be read, so other "+anything)
	}
	return "they seem to hold " + strings.Join(parts, ", ")
}

// wasUnread reports whether a location is in an absent file, or in a part of one that could not be replayed.
func (s *scanner) wasUnread(at location) bool {
	return s.file(at.file()) == nil || slices.ContainsFunc(s.unread, func(r span) bool { return r.from <= at && at < r.to })
}
