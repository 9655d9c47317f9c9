package journal

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
)

// frame is a frame whose header was found in a file.
type frame struct {
	header
	file    int
	offset  int
	payload []byte // cut short if the file is
	intact  bool
}

// survey is what the journal's files hold that the state does not.
type survey struct {
	files     [fileCount]File
	images    [fileCount][]byte // of the files that have frames
	label     label
	frames    []frame // what is intact, in order
	tornBytes int
	findings  []*damage.Finding
}

// read opens and reads the files, and changes none. The caller closes them.
func (s *survey) read(disk Disk, mark commit.Mark) error {
	for i := range s.files {
		file, err := disk.Open(fileName(i))
		if errors.Is(err, fs.ErrNotExist) {
			s.findings = append(s.findings, damage.In(fileName(i), "the journal file is missing"))
		} else if err != nil {
			return err
		}
		s.files[i] = file
	}
	if err := s.readLabel(); err != nil {
		return err
	}
	var frames []frame
	var spare []byte
	for i, file := range s.files {
		if file == nil {
			continue
		}
		image, err := readAll(file, spare)
		if err != nil {
			return err
		}
		s.checkLabels(file, image)
		if found := s.findFrames(i, image, mark); len(found) > 0 {
			frames, s.images[i], spare = append(frames, found...), image, nil
		} else {
			spare = image
		}
	}
	slices.SortStableFunc(frames, func(a, b frame) int { return cmp.Compare(a.segment, b.segment) })
	if s.judge(frames, mark); s.tornBytes > 0 || len(s.findings) > 0 {
		return nil
	}
	return s.findTornHeader(frames, mark)
}

// findTornHeader looks where the next frame would have gone. A last write whose header is damaged is no frame at all,
// and a cluster's node has to know that it may have lost one.
func (s *survey) findTornHeader(frames []frame, mark commit.Mark) error {
	places := []frame{{header: header{segment: mark.Segment + 1, after: mark.Applied}, offset: blockBytes}}
	if len(frames) > 0 {
		f := frames[len(frames)-1]
		places = []frame{
			{header: header{segment: f.segment, after: f.last}, offset: f.offset + wholeBlocks(headerBytes+f.payloadBytes)},
			{header: header{segment: f.segment + 1, after: f.last}, offset: blockBytes},
		}
	}
	for _, next := range places {
		b := make([]byte, headerBytes)
		if _, err := s.files[next.segment%fileCount].ReadAt(b, int64(next.offset)); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if next.resembles(b, s.label.salt, next.offset) {
			s.tornBytes = headerBytes
		}
	}
	return nil
}

func readAll(file File, buffer []byte) ([]byte, error) {
	size, err := file.Size()
	if err != nil || size == 0 {
		return nil, err
	}
	if int64(len(buffer)) != size {
		buffer = make([]byte, size)
	}
	_, err = file.ReadAt(buffer, 0)
	return buffer, err
}

// readLabel takes the label from the first file that has it whole.
func (s *survey) readLabel() error {
	for _, file := range s.files {
		if file == nil {
			continue
		}
		b := make([]byte, labelBytes)
		if _, err := file.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if l, ok := decodeLabel(b); ok {
			s.label = l
			break
		}
	}
	return nil
}

// checkLabels exposes a file that was zeroed, cut or swapped, which has no frames to miss.
func (s *survey) checkLabels(file File, image []byte) {
	if l, ok := decodeLabel(image); !ok || l != s.label {
		s.findings = append(s.findings, damage.In(file.Name(), "the journal file does not start with its label"))
	} else if len(image) < l.fileBytes {
		s.findings = append(s.findings, damage.In(file.Name(), "the journal file has %d of its %d bytes", len(image), l.fileBytes))
	} else if closing, _ := decodeLabel(image[l.fileBytes-blockBytes:]); closing != l && len(image) == l.fileBytes {
		s.findings = append(s.findings, damage.In(file.Name(), "the journal file does not end with its label"))
	}
}

// findFrames returns the frames of a file's latest segment, unless the state holds that.
// It tries every block, so that damage hides nothing behind it.
func (s *survey) findFrames(file int, image []byte, mark commit.Mark) []frame {
	var frames []frame
	latest := mark.Segment + 1
	for offset := blockBytes; offset < len(image); offset += blockBytes {
		h, ok := decodeHeader(image[offset:], s.label.salt, offset)
		if !ok || h.segment < latest {
			continue
		}
		if h.segment > latest {
			frames, latest = frames[:0], h.segment
		}
		payload := image[offset+headerBytes:]
		payload = payload[:min(len(payload), h.payloadBytes)]
		intact := len(payload) == h.payloadBytes && checksum(payload) == h.payloadSum
		frames = append(frames, frame{header: h, file: file, offset: offset, payload: payload, intact: intact})
	}
	return frames
}

// judge tells a torn write from damage. A frame is written only after the one before it was
// synced, so a bad frame was once whole if any frame carries on from its last index.
func (s *survey) judge(frames []frame, mark commit.Mark) {
	applied := mark.Applied
	for i, f := range frames {
		name := s.files[f.file].Name()
		if f.after != applied {
			s.findings = append(s.findings, damage.In(name, "batches %d to %d, before byte %d, are missing", applied+1, f.after, f.offset))
		}
		switch {
		case f.intact:
			s.frames, applied = append(s.frames, f), f.last
		case i+1 == len(frames):
			s.tornBytes, applied = headerBytes+f.payloadBytes, f.after
		case frames[i+1].after == f.after: // cut off by an earlier start
			applied = f.after
		default:
			finding := damage.In(name, "the write of batches %d to %d, at byte %d, fails its checksum", f.after+1, f.last, f.offset)
			s.sift(f, finding)
			s.findings, applied = append(s.findings, finding), f.last
		}
	}
}

// sift keeps each intact batch of a damaged frame, and names what the others seem to hold.
func (s *survey) sift(f frame, finding *damage.Finding) {
	for start, end := 0, 0; start < len(f.payload); start = end {
		var names []string
		end = eachEntry(f.payload, start, func(group persistence.GroupID, entry persistence.Entry, _ int) {
			if len(entry.Value) > 0 {
				names = append(names, damage.Record(group, entry.Key))
			} else {
				names = append(names, "the removal of "+damage.Record(group, entry.Key))
			}
		})
		if !batchIntact(f.payload[start:end]) {
			finding.Lost = append(finding.Lost, names...)
			continue
		}
		part := f
		part.offset, part.payloadBytes = f.offset+start, end-start
		s.frames = append(s.frames, part)
	}
}

// recover indexes the frames that the state does not hold. Their segments are sealed,
// so nothing is ever appended behind a torn write.
func (j *journal) recover(disk Disk, step func(tornBytes int) error) (tornBytes int, err error) {
	var s survey
	mark := j.state.Mark()
	err = s.read(disk, mark)
	for i := range j.segments {
		j.segments[i].file, j.segments[i].image, j.segments[i].end = s.files[i], s.images[i], blockBytes
	}
	if err != nil {
		return 0, err
	}
	if len(s.findings) > 0 {
		return 0, s.findings[0]
	}
	j.label, j.applied = s.label, mark.Applied
	j.done.Store(mark.Segment)
	j.sealed.Store(mark.Segment)
	for _, f := range s.frames {
		if int(f.segment%fileCount) != f.file || f.offset != j.segments[f.file].end {
			return 0, damage.In(s.files[f.file].Name(), "the journal file holds another file's frames")
		}
		j.publish(f.header)
		j.sealed.Store(f.segment)
	}
	if err := step(s.tornBytes); err != nil {
		return 0, err
	}
	for i := range j.segments {
		// A killed process may have left frames that are readable, but not yet durable.
		if err := j.segments[i].file.Sync(); err != nil {
			return 0, err
		}
		if j.segments[i].empty() {
			if err := j.segments[i].recycle(j.label); err != nil {
				return 0, err
			}
		}
	}
	return s.tornBytes, nil
}

// Salvaged is what could be read of a journal.
type Salvaged struct {
	Writes   []commit.Write // each key's last intact write, fit for commit.State.Apply
	Applied  persistence.Index
	Findings []*damage.Finding
}

// Salvage reads all that is intact in a journal, beyond the mark, and changes nothing.
func Salvage(disk Disk, mark commit.Mark) (Salvaged, error) {
	var s survey
	err := s.read(disk, mark)
	salvaged := Salvaged{Applied: mark.Applied, Findings: s.findings}
	var segments [fileCount]segment
	x := newIndex(&segments)
	for _, f := range s.frames {
		// The file's place stands in for the segment's number, which a misplaced file would belie.
		segments[f.file].image = s.images[f.file]
		x.add(uint64(f.file), f.offset+headerBytes, f.offset+headerBytes+f.payloadBytes)
		salvaged.Applied = max(salvaged.Applied, f.last)
	}
	x.ordered.Ascend(func(l *leaf) bool {
		salvaged.Writes = x.collect(salvaged.Writes, l, func(slot) bool { return true })
		return true
	})
	for _, file := range s.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return salvaged, err
}
