package node

import (
	"cmp"
	"errors"
	"math"
	"os"
	"runtime/debug"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"

	"actormq/internal/server/admin"
	"actormq/internal/server/config"
)

// allowance is how much memory the process may use, and what says so.
type allowance struct {
	bytes  int64
	source string
}

// memoryAllowance returns the lowest of the limits on the process.
func memoryAllowance(chosen config.Memory, log *zap.Logger) allowance {
	limits := append(resourceLimits(), allowance{int64(chosen.Max), "memory.max"})
	if os.Getenv("GOMEMLIMIT") != "" {
		limits = append(limits, allowance{debug.SetMemoryLimit(-1), "GOMEMLIMIT"})
	}
	switch bytes, err := memlimit.FromCgroup(); {
	case err == nil:
		limits = append(limits, allowance{signed(bytes), "the cgroup"})
	case !errors.Is(err, memlimit.ErrNoLimit) && !errors.Is(err, memlimit.ErrNoCgroup) && !errors.Is(err, memlimit.ErrCgroupsNotSupported) && chosen.Max == 0:
		log.Warn("cannot read the cgroup's memory limit; if there is one, set memory.max", zap.Error(err))
	}
	if bytes, err := memlimit.FromSystem(); err == nil {
		limits = append(limits, allowance{signed(bytes), "the machine's RAM"})
	}
	limits = slices.DeleteFunc(append(limits, allowance{math.MaxInt64, "nothing"}), func(a allowance) bool { return a.bytes == 0 })
	lowest := slices.MinFunc(limits, func(a, b allowance) int { return cmp.Compare(a.bytes, b.bytes) })
	lowest.bytes = max(lowest.bytes, int64(config.LeastMemory))
	return lowest
}

func signed(bytes uint64) int64 { return int64(min(bytes, math.MaxInt64)) }

// forGroups leaves the other half to the store, the connections and the garbage between collections.
func (a allowance) forGroups() int64 { return a.bytes / 2 }

// limitHeap has the collector work harder before the limit is near, unless the operator has told it when to.
func (a allowance) limitHeap() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(a.bytes / 100 * 85)
	}
}

func (a allowance) report(log *zap.Logger) {
	log.Info("memory is bounded", zap.String("allowance", admin.Size(a.bytes)), zap.String("set_by", a.source),
		zap.String("for_groups", admin.Size(a.forGroups())), zap.String("go_soft_limit", admin.Size(debug.SetMemoryLimit(-1))))
}
