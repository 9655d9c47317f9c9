package bench

import (
	"bytes"
	"embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

//go:embed SyncSends.java
var jmsSource embed.FS

// jms has the stock Java client send from this many threads.
func jms(threads int) func(*broker) (Figures, error) {
	return func(b *broker) (Figures, error) {
		classpath, err := exec.Command(filepath.Join(b.scripts, "classpath")).Output()
		if err != nil {
			return nil, fmt.Errorf("this workload needs Debian's activemq package: %w", err)
		}
		var complaints bytes.Buffer
		java := exec.CommandContext(b.ctx, "java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", strings.TrimSpace(string(classpath)),
			filepath.Join(b.scripts, "SyncSends.java"), "tcp://"+b.addr(openWirePort), strconv.Itoa(threads),
			strconv.FormatInt(b.Warmup.Milliseconds(), 10), strconv.FormatInt(b.Measure.Milliseconds(), 10))
		java.Stderr = &complaints
		printed, err := java.Output()
		if err != nil {
			return nil, fmt.Errorf("java: %w: %.300s", err, complaints.Bytes())
		}
		var rate, lost, disorder float64
		_, err = fmt.Sscan(string(printed), &rate, &lost, &disorder)
		return Figures{"per_s": rate, "lost": lost, "disorder": disorder}, err
	}
}
