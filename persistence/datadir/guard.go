package datadir

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/badgerstore"
	"actormq/persistence/damage"
)

// Guard holds the operator's limits. The store always keeps the room that it needs for itself.
type Guard struct {
	// MinFreeBytes is left free on the file system, beyond that room.
	MinFreeBytes int64
	// MaxBytes keeps new messages out while the data folder takes this much; 0 for no limit.
	MaxBytes int64
}

// Alarm says how near the store is to keeping messages out.
type Alarm int

// The alarm's levels.
const (
	AlarmNone     Alarm = iota
	AlarmWarning        // 75% of a limit is used
	AlarmCritical       // 90%
	AlarmFull           // new messages are kept out
)

func (a Alarm) String() string { return [...]string{"ok", "warning", "critical", "full"}[a] }

// sizes are those of the store's files.
type sizes struct{ journalBytes, logBytes, memtableBytes int64 }

func sizesFor(limitBytes int64) sizes {
	if limitBytes < 1<<30 {
		return sizes{journalBytes: 2 << 20, logBytes: 4 << 20, memtableBytes: 2 << 20}
	}
	return sizes{journalBytes: 8 << 20, logBytes: 16 << 20, memtableBytes: 4 << 20}
}

// workBytes is what a sweep writes before it frees anything, the index aside.
func (s sizes) workBytes() int64 { return s.logBytes + 3*s.memtableBytes }

// pendingBytes is how much may be accepted and not yet in Badger: the journal's files, and one more that is queued.
func (s sizes) pendingBytes() int64 { return 4 * s.journalBytes }

// workInodes is how many files Badger may create at once, beyond one for each megabyte of index.
const workInodes = 12

// guard keeps new messages out in time for Badger never to meet a full disk.
type guard struct {
	folder *folder
	limits Guard
	sizes  sizes
	log    *zap.Logger
	// journaled returns the bytes that wait in the journal for a checkpoint.
	journaled func() int64

	verdict atomic.Pointer[verdict]
	damage  atomic.Pointer[damage.Finding]

	mu       sync.Mutex
	reserve  reserve
	state    *badgerstore.State // nil until the store is open
	usage    folderUsage
	starving bool // Badger's writes are being held
}

// verdict is the guard's last look at the disk.
type verdict struct {
	stats      Stats
	roomBytes  int64 // for new messages
	spareBytes int64 // free beyond what a sweep needs, whatever the operator's limits
	refusal    error // why there is none, or would be once it is used up
}

func newGuard(f *folder, limits Guard, log *zap.Logger) (*guard, error) {
	disk, err := measureDisk(f.dir)
	if err != nil {
		return nil, err
	}
	limit := disk.totalBytes
	if limits.MaxBytes > 0 {
		limit = min(limit, limits.MaxBytes)
	}
	g := &guard{folder: f, limits: limits, sizes: sizesFor(limit), log: log, reserve: openReserve(f.path(reserveDir))}
	if least := 2 * (3*g.sizes.journalBytes + g.sizes.workBytes()); limits.MaxBytes > 0 && limits.MaxBytes < least {
		return nil, fmt.Errorf("a store limit of %s is too small: the least is %s", inUnits(limits.MaxBytes), inUnits(least))
	}
	g.verdict.Store(&verdict{})
	return g, nil
}

func (g *guard) stateOptions() badgerstore.Options {
	return badgerstore.Options{
		Logger: g.log, LogBytes: g.sizes.logBytes, MemtableBytes: g.sizes.memtableBytes,
		Space: g.space, Damaged: g.damaged, KeepDir: g.folder.path(damagedDir),
	}
}

func (g *guard) damaged(finding *damage.Finding) {
	if g.damage.CompareAndSwap(nil, finding) {
		g.log.Error("stored data is damaged: stop the broker and run `broker store verify`",
			zap.String("file", finding.File), zap.String("problem", finding.Problem))
	}
}

func (g *guard) stats() Stats {
	stats := g.verdict.Load().stats
	if finding := g.damage.Load(); finding != nil {
		stats.Damage = finding.Error()
	}
	return stats
}

// pressed reports whether room is so short that every dead megabyte is worth a sweep.
func (g *guard) pressed() bool {
	v := g.verdict.Load()
	return v.stats.Alarm > AlarmNone && v.roomBytes < 16*g.sizes.logBytes
}

// space lets Badger write, giving up the reserve if that is what it takes.
func (g *guard) space(bytes int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	disk, err := measureDisk(g.folder.dir)
	if err != nil {
		return err
	}
	if disk.lacks(bytes, g.workInodes()) != "" && g.reserve.held() {
		g.log.Warn("the disk is full: using the store's reserve, so that consumers can drain")
		if err := g.reserve.release(); err != nil {
			return err
		}
		if disk, err = measureDisk(g.folder.dir); err != nil {
			return err
		}
	}
	lack := cmp.Or(disk.lacks(bytes, g.workInodes()), lacksDescriptors(g.folder.lock))
	if lack != "" && !g.starving {
		g.log.Error("the store cannot write", zap.String("remedy", lack))
	}
	g.starving = lack != ""
	if g.state != nil {
		g.usage.allocatedBytes += max(bytes-g.state.FlushBytes(), 0) // until the next count
		g.judge(disk)
	}
	if lack != "" {
		return fmt.Errorf("%w: %s", persistence.ErrFull, lack)
	}
	return nil
}

func (g *guard) workInodes() int64 {
	if g.state == nil {
		return workInodes
	}
	return workInodes + (g.state.FlushBytes()-2*g.sizes.memtableBytes)>>21
}

// watch looks at the disk four times a second, until the function that it returns is called.
func (g *guard) watch(state *badgerstore.State) (stop func()) {
	g.mu.Lock()
	g.state = state
	g.mu.Unlock()
	g.look(true)
	quit := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker := time.NewTicker(250 * time.Millisecond)
		defer ticker.Stop()
		for nextCount := time.Now(); ; {
			select {
			case <-quit:
				return
			case <-ticker.C:
			}
			started := time.Now()
			count := started.After(nextCount)
			if g.look(count); count { // a folder of many files is counted less often
				nextCount = started.Add(min(max(time.Second, 100*time.Since(started)), 5*time.Second))
			}
		}
	})
	return func() {
		close(quit)
		watcher.Wait()
	}
}

func (g *guard) look(countFiles bool) {
	var usage folderUsage
	if countFiles {
		usage = measureFolder(g.folder.dir)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if countFiles {
		g.usage = usage
	}
	disk, err := measureDisk(g.folder.dir)
	if err != nil {
		g.log.Debug("cannot measure the disk", zap.Error(err))
		return
	}
	if want := g.reserveBytes(); disk.lacks(g.floorBytes()+want-g.reserve.bytes, 2*g.workInodes()+reserveInodes) == "" {
		before := g.reserve.bytes
		if err := g.reserve.resize(want); err != nil {
			g.log.Debug("cannot set the reserve aside", zap.Error(err))
		}
		disk.freeBytes -= g.reserve.bytes - before
		g.usage.allocatedBytes += g.reserve.bytes - before
	}
	g.starving = g.starving && (disk.lacks(g.floorBytes(), g.workInodes()) != "" || lacksDescriptors(g.folder.lock) != "")
	g.judge(disk)
}

// floorBytes is the free space that what is already accepted may need: the journal's content, and a sweep.
func (g *guard) floorBytes() int64 {
	return g.sizes.pendingBytes() + g.sizes.workBytes() + g.state.FlushBytes()
}

// reserveBytes is what draining needs if another program takes all that is free. It grows with the data.
func (g *guard) reserveBytes() int64 {
	most := 3*g.sizes.journalBytes + g.sizes.workBytes() + g.state.FlushBytes()
	return min(most, 8<<20+2*g.sizes.memtableBytes+g.state.LiveBytes()/4) >> 21 << 21
}

// judge sets the alarm by whichever limit is nearest.
func (g *guard) judge(disk disk) {
	v := &verdict{stats: Stats{
		AllocatedBytes: g.usage.allocatedBytes, ApparentBytes: g.usage.apparentBytes,
		FreeBytes: disk.freeBytes, TotalBytes: disk.totalBytes, FreeInodes: disk.freeInodes, TotalInodes: disk.totalInodes,
	}}
	var cause string
	consider := func(used, room int64, what string) {
		if usage := float64(used) / float64(max(used+max(room, 0), 1)); usage >= v.stats.Usage {
			v.stats.Usage, cause = usage, what
		}
	}
	owed := max(g.reserveBytes()-g.reserve.bytes, 0) // the reserve takes this at the next look
	v.roomBytes = disk.freeBytes - g.floorBytes() - g.limits.MinFreeBytes - owed
	consider(max(disk.usedBytes, 1), v.roomBytes, inUnits(disk.freeBytes)+" are free")
	if limit := g.limits.MaxBytes; limit > 0 {
		used := g.usage.allocatedBytes + owed
		v.roomBytes = min(v.roomBytes, limit-used)
		consider(used, limit-used, fmt.Sprintf("the store takes %s of its %s", inUnits(used), inUnits(limit)))
	}
	if disk.totalInodes > 0 {
		consider(disk.totalInodes-disk.freeInodes, disk.freeInodes-2*g.workInodes(), fmt.Sprintf("%d inodes are free", disk.freeInodes))
	}
	if g.starving && v.stats.Usage < 1 {
		v.stats.Usage, cause = 1, "the store cannot create its files"
	}
	if !g.starving && disk.lacks(0, g.workInodes()) == "" {
		v.spareBytes = disk.freeBytes - g.sizes.workBytes() - g.state.FlushBytes()
	}
	v.refusal = fmt.Errorf("%w: %s", persistence.ErrFull, cause)

	before := g.verdict.Load().stats.Alarm
	v.stats.Alarm = g.level(v, before)
	g.verdict.Store(v)
	g.announce(before, v.stats, cause)
}

// level falls only once usage is clearly below a threshold, so that the alarm does not flap.
func (g *guard) level(v *verdict, before Alarm) Alarm {
	above := func(level Alarm, share float64) bool {
		return v.stats.Usage >= share || before >= level && v.stats.Usage >= share-0.02
	}
	switch {
	case v.stats.Usage >= 1 || before == AlarmFull && v.roomBytes < g.sizes.logBytes/2:
		return AlarmFull
	case above(AlarmCritical, 0.90):
		return AlarmCritical
	case above(AlarmWarning, 0.75):
		return AlarmWarning
	}
	return AlarmNone
}

func (g *guard) announce(before Alarm, stats Stats, cause string) {
	if stats.Alarm == before {
		return
	}
	fields := []zap.Field{zap.Stringer("alarm", stats.Alarm), zap.String("cause", cause), zap.Int("used_percent", int(stats.Usage*100))}
	switch {
	case stats.Alarm == AlarmFull:
		g.log.Error("the disk is full: new messages are kept out until space is free; `broker disk` shows who holds it", fields...)
	case before == AlarmFull:
		g.log.Info("the disk has room again: new messages are accepted", fields...)
	case stats.Alarm > before:
		g.log.Warn("the disk is filling up; `broker disk` shows who holds it", fields...)
	default:
		g.log.Info("the disk alarm has eased", fields...)
	}
}
