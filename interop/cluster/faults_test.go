//go:build interop && linux

package cluster

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
)

// fault befalls one node. Until site.heal, the others have to do without it.
type fault struct {
	name  string
	begin func(s *site, n *node)
}

var (
	kill      = fault{"SIGKILL", func(_ *site, n *node) { n.Kill() }}
	freeze    = fault{"SIGSTOP", func(_ *site, n *node) { n.Freeze() }}
	terminate = fault{"SIGTERM", func(s *site, n *node) {
		if status := n.Stop(); status != 0 {
			s.t.Errorf("%s ended with status %d", s.name(n), status)
		}
	}}
	isolate = fault{"partition", (*site).isolate}
	mute    = fault{"partition outwards", (*site).mute}
	deafen  = fault{"partition inwards", (*site).deafen}
	wipe    = fault{"wipe", func(s *site, n *node) {
		if n.Kill(); os.RemoveAll(n.Data) != nil {
			s.t.Fatalf("cannot delete %s", n.Data)
		}
	}}
)

var killAll = fault{"SIGKILL of all", func(s *site, _ *node) {
	for _, n := range s.Cluster {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range s.Cluster {
		n.Kill()
	}
}}

// flip kills a node, and flips a bit in each of its store's files with the given chance.
func flip(random *rand.Rand, chance float64) fault {
	return fault{"flipped bits", func(s *site, n *node) {
		n.Kill()
		err := filepath.WalkDir(filepath.Join(n.Data, "store"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || random.Float64() >= chance {
				return err
			}
			return flipBit(random, path)
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}}
}

// flipBit picks a byte that is not zero, since much of a file may be room that has never been written.
func flipBit(random *rand.Rand, path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	content := make([]byte, 16<<20)
	size, _ := file.ReadAt(content, 0) // most are shorter
	var written []int32
	for i, b := range content[:size] {
		if b != 0 {
			written = append(written, int32(i))
		}
	}
	if written == nil {
		return nil
	}
	at := written[random.IntN(len(written))]
	_, err = file.WriteAt([]byte{content[at] ^ 1<<random.IntN(8)}, int64(at))
	return err
}
