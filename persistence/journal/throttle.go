package journal

import "actormq/persistence"

// leafCost is what a leaf adds to a checkpoint's work, in bytes of plain messages.
const leafCost = 1 << 10

// costs is the work that a segment makes for its checkpoint. It is the writer's own.
type costs struct {
	segment uint64
	total   int
	byGroup map[persistence.GroupID]int
}

func (c *costs) charge(segment uint64, group persistence.GroupID, cost int) {
	if c.segment != segment || c.byGroup == nil {
		*c = costs{segment: segment, byGroup: map[persistence.GroupID]int{}}
	}
	c.total += cost
	c.byGroup[group] += cost
}

// Defers implements commit.Throttle. While checkpoints are so far behind that no file is free, a
// group gives way in proportion to its share of their work: one that made all of it leaves
// half of the last file to the others, and one that made none may fill it.
func (j *journal) Defers(group persistence.GroupID, batchBytes, roundBytes int) bool {
	active := j.sealed.Load() + 1
	free := fileCount - int(active-j.done.Load())
	if free > 0 || j.stopped.Load() {
		return false
	}
	j.startCheckpoints()
	if free < 0 {
		return true
	}
	own, all := batchBytes, batchBytes
	for i := range j.segments {
		if c := &j.segments[i].costs; c.segment+fileCount > active {
			own, all = own+c.byGroup[group], all+c.total
		}
	}
	seg := j.segment(active)
	end := seg.end + wholeBlocks(headerBytes+roundBytes+batchBytes) + blockBytes
	used := max(float64(end)/float64(j.label.fileBytes), float64(len(seg.leaves))/sealLeaves)
	return used > 1-float64(own)/float64(2*all)
}

// maySeal reports whether a file is free for the segment after the active one.
func (j *journal) maySeal() bool { return j.sealed.Load()+1-j.done.Load() < fileCount }
