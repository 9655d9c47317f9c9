package bench

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const mb = 1 << 20

// The listeners of a node, by how far each is from its first port.
const (
	mqttPort      = 0
	stompPort     = 1
	openWirePort  = 2
	webSocketPort = 4
	httpPort      = 5
	tlsPort       = 6
)

// node is one server process and its data folder.
type node struct {
	dir    string
	port   int      // the first
	args   []string // for bash
	env    []string
	cmd    *exec.Cmd
	output bytes.Buffer // to be read only while the process does not run
}

func (n *node) addr(listener int) string { return fmt.Sprintf("127.0.0.1:%d", n.port+listener) }

// launch gives the process a group of its own, so that its children end with it.
func (n *node) launch(ctx context.Context) error {
	n.output.Reset()
	cmd := exec.CommandContext(ctx, "bash", n.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = n.env, &n.output, &n.output
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	n.cmd = cmd
	return nil
}

// awaitLogin returns once the node has accepted one over MQTT.
func (n *node) awaitLogin() error {
	for began := time.Now(); time.Since(began) < 90*time.Second && n.alive(); time.Sleep(10 * time.Millisecond) {
		if c, err := dialMQTT(n.addr(mqttPort), fmt.Sprint("probe", n.port), true, 0); err == nil {
			c.close()
			return nil
		}
	}
	n.kill()
	return fmt.Errorf("broker did not come up: %s", n.output.Bytes()[max(0, n.output.Len()-400):])
}

func (n *node) signal(signal syscall.Signal) {
	if n.cmd != nil {
		_ = syscall.Kill(-n.cmd.Process.Pid, signal) // it fails only if they have all ended
	}
}

// kill ends the node as a crash would.
func (n *node) kill() {
	if n.cmd != nil {
		n.signal(syscall.SIGKILL)
		_ = n.cmd.Wait()
		n.cmd = nil
	}
}

func (n *node) proc(file string) string {
	if n.cmd == nil {
		return ""
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.cmd.Process.Pid, file))
	return string(text)
}

// stat returns the fields of the process's stat file that follow its name.
func (n *node) stat() []string { return statFields(n.proc("stat")) }

func statFields(text string) []string {
	return strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
}

func (n *node) alive() bool {
	fields := n.stat()
	return len(fields) > 0 && fields[0] != "Z"
}

func (n *node) cpu() time.Duration { return cpuIn(n.stat()) }

// loadCPU is the time that the load generator, which is this process, has taken.
func loadCPU() time.Duration {
	text, _ := os.ReadFile("/proc/self/stat")
	return cpuIn(statFields(string(text)))
}

func cpuIn(fields []string) time.Duration {
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// memoryMB is resident anonymous memory: mapped files are left out, since the kernel can drop them.
func (n *node) memoryMB() float64 {
	var kb float64
	if _, rest, ok := strings.Cut(n.proc("status"), "RssAnon:"); ok {
		_, _ = fmt.Sscan(rest, &kb)
	}
	return kb / 1024
}

// diskMB returns a folder's allocated and apparent sizes.
func diskMB(dir string) (allocated, apparent float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			allocated += float64(info.Sys().(*syscall.Stat_t).Blocks*512) / mb
			apparent += float64(info.Size()) / mb
		}
		return nil
	})
	return allocated, apparent
}
