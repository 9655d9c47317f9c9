//go:build interop && linux

package datadir_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func command(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s (which takes root): %v: %s", name, err, out)
	}
}

// TestInteropPowerCutsOnExt4 covers what the disk in memory cannot: Badger's own files. Shutting the
// file system down without a flush loses all that was not synced, as a power cut does.
func TestInteropPowerCutsOnExt4(t *testing.T) {
	const shutdown, withoutFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	t.Parallel()
	image, root := filepath.Join(t.TempDir(), "disk"), t.TempDir()
	command(t, "mkfs.ext4", "-q", image, "600M")
	command(t, "mount", "-o", "loop", image, root)
	t.Cleanup(func() { command(t, "umount", root) })
	dir, random := filepath.Join(root, "data"), rand.New(rand.NewPCG(2, 2))
	var confirmed uint64
	for range 8 {
		confirmed = runVictim(t, dir, 20+random.IntN(400), func() {
			folder, err := os.Open(root)
			must(t, err)
			must(t, unix.IoctlSetPointerInt(int(folder.Fd()), shutdown, withoutFlush))
			must(t, folder.Close())
		})
		command(t, "umount", root)
		command(t, "mount", "-o", "loop", image, root)
		expectNoDamage(t, dir)
	}
	expectSteps(t, dir, confirmed)
}
