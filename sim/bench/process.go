package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const mb = 1 << 20

// broker is one server process and its data folder.
type broker struct {
	*Options
	ctx                context.Context
	name, dir, scripts string
	env                []string
	capMB              int         // RLIMIT_DATA, which unlike a cgroup needs no privilege; 0 for none
	tls                *tls.Config // for a client of the TLS listener, if there is one
	cmd                *exec.Cmd
	startup            time.Duration // from exec to the first accepted MQTT login
}

func (b *broker) mqttAddr() string      { return fmt.Sprintf("127.0.0.1:%d", b.Port) }
func (b *broker) stompAddr() string     { return fmt.Sprintf("127.0.0.1:%d", b.Port+1) }
func (b *broker) webSocketAddr() string { return fmt.Sprintf("127.0.0.1:%d", b.Port+4) }
func (b *broker) httpAddr() string      { return fmt.Sprintf("127.0.0.1:%d", b.Port+5) }
func (b *broker) tlsAddr() string       { return fmt.Sprintf("127.0.0.1:%d", b.Port+6) }

// scaled sizes a workload.
func (b *broker) scaled(n int) int { return max(1, int(float64(n)*b.Scale)) }

// pause waits, unless the run is interrupted.
func (b *broker) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
	}
}

// configure gives ActorMQ a configuration file.
func (b *broker) configure(yaml string) error {
	if b.name != Self {
		return errors.New("the workload needs settings that only ActorMQ has")
	}
	path := filepath.Join(b.scripts, "actormq.yaml")
	b.env = append(slices.Clip(b.env), "ACTORMQ_CONFIG="+path)
	return os.WriteFile(path, []byte(yaml), 0o600)
}

// startEmpty replaces the broker by one with an empty data folder.
func (b *broker) startEmpty() error {
	b.kill()
	if err := os.RemoveAll(b.dir); err != nil {
		return err
	}
	return b.start()
}

func (b *broker) start() error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it needs Linux")
	}
	if taken, err := net.Listen("tcp", b.mqttAddr()); err != nil {
		return err // or someone else's broker would be measured
	} else if err := taken.Close(); err != nil {
		return err
	}
	var output bytes.Buffer
	args := []string{filepath.Join(b.scripts, "start"), b.name, b.dir, strconv.Itoa(b.Port)}
	if b.capMB > 0 {
		args = append([]string{"-c", `ulimit -d "$0" && exec bash "$@"`, strconv.Itoa(b.capMB << 10)}, args...)
	}
	b.cmd = exec.CommandContext(b.ctx, "bash", args...)
	b.cmd.Env = append(append(os.Environ(), "BROKER="+b.Binary), b.env...)
	b.cmd.Stdout, b.cmd.Stderr = &output, &output
	b.cmd.WaitDelay = time.Second
	began := time.Now()
	if err := b.cmd.Start(); err != nil {
		b.cmd = nil
		return err
	}
	for time.Since(began) < 90*time.Second && b.alive() {
		if c, err := dialMQTT(b.mqttAddr(), "probe", true, 0); err == nil {
			b.startup = time.Since(began)
			c.close()
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	b.kill()
	return fmt.Errorf("broker did not come up: %s", output.Bytes()[max(0, output.Len()-400):])
}

// kill ends the broker as a crash would.
func (b *broker) kill() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		_ = b.cmd.Wait()
		b.cmd = nil
	}
}

func (b *broker) proc(file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", b.cmd.Process.Pid, file))
	return string(text)
}

// stat returns the fields of the process's stat file that follow its name.
func (b *broker) stat() []string {
	text := b.proc("stat")
	return strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
}

func (b *broker) alive() bool {
	fields := b.stat()
	return len(fields) > 0 && fields[0] != "Z"
}

func (b *broker) cpu() time.Duration {
	fields := b.stat()
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// memoryMB is resident anonymous memory: mapped files are left out, since the kernel can drop them.
func (b *broker) memoryMB() float64 {
	var kb float64
	if _, rest, ok := strings.Cut(b.proc("status"), "RssAnon:"); ok {
		_, _ = fmt.Sscan(rest, &kb)
	}
	return kb / 1024
}

// diskMB returns the data folder's allocated and apparent sizes.
func (b *broker) diskMB() (allocated, apparent float64) {
	_ = filepath.WalkDir(b.dir, func(_ string, entry fs.DirEntry, err error) error {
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
