//go:build interop && linux

package cluster

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
)

// faultsLast is for how long TestInteropLoadUnderRandomFaults makes faults.
func faultsLast(t *testing.T) time.Duration {
	usual := "15s"
	if brokertest.FullRun() {
		usual = "2m"
	}
	length, err := time.ParseDuration(cmp.Or(os.Getenv("INTEROP_FAULTS_FOR"), usual))
	if err != nil {
		t.Fatalf("INTEROP_FAULTS_FOR: %v", err)
	}
	return length
}

// seeded chooses faults.
func seeded(t *testing.T) *rand.Rand {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("INTEROP_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatalf("INTEROP_SEED: %v", err)
	}
	t.Logf("INTEROP_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// stream is what became of one run of numbers.
type stream struct {
	outcomes  map[int]string // confirmed, refused or unknown
	received  map[int]int
	confirmed int
	ended     bool
}

// ledger reads the clients' lines, which are STREAM EVENT NUMBER.
type ledger struct {
	mu      sync.Mutex
	streams map[string]*stream
}

func newLedger(names ...string) *ledger {
	l := &ledger{streams: map[string]*stream{}}
	for _, name := range names {
		l.streams[name] = &stream{outcomes: map[int]string{}, received: map[int]int{}}
	}
	return l
}

func (l *ledger) note(line string) error {
	var name, event string
	var number int
	if _, err := fmt.Sscan(line, &name, &event, &number); err != nil || l.streams[name] == nil {
		return fmt.Errorf("a client printed %q", line)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch s := l.streams[name]; event {
	case "received":
		s.received[number]++
	case "ended":
		s.ended = true
	case "confirmed":
		s.confirmed++
		fallthrough
	default:
		s.outcomes[number] = event
	}
	return nil
}

// await waits until the condition has held for each stream.
func (l *ledger) await(t *testing.T, what string, condition func(name string, s *stream) bool) {
	t.Helper()
	for name, s := range l.streams {
		brokertest.Eventually(t, name+" "+what, func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return condition(name, s)
		})
	}
}

func (l *ledger) awaitConfirmations(t *testing.T) {
	t.Helper()
	before := map[string]int{}
	l.await(t, "is counted", func(name string, s *stream) bool { before[name] = s.confirmed; return true })
	l.await(t, "is confirmed again", func(name string, s *stream) bool { return s.confirmed > before[name] })
}

// findings are the numbers that went wrong.
type findings struct{ lost, repeated, unwanted []int }

func (s *stream) audit() (f findings) {
	for _, number := range slices.Sorted(maps.Keys(s.outcomes)) {
		if s.outcomes[number] == "confirmed" && s.received[number] == 0 {
			f.lost = append(f.lost, number)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(s.received)) {
		if s.received[number] > 1 {
			f.repeated = append(f.repeated, number)
		}
		if outcome := s.outcomes[number]; outcome == "" || outcome == "refused" {
			f.unwanted = append(f.unwanted, number)
		}
	}
	return f
}

func (l *ledger) check(t *testing.T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(l.streams)) {
		s, outcomes := l.streams[name], map[string]int{}
		for _, outcome := range s.outcomes {
			outcomes[outcome]++
		}
		f := s.audit()
		t.Logf("%s: sent %v, received %d, lost %d, repeated %d, received though refused %d", name, outcomes, len(s.received), len(f.lost), len(f.repeated), len(f.unwanted))
		if f.lost != nil || f.unwanted != nil || f.repeated != nil && name != "qos1" {
			t.Errorf("%s: %.500s", name, fmt.Sprintf("%+v", f))
		}
	}
}

func TestInteropTheLedgerSeesEachBrokenPromise(t *testing.T) {
	l := newLedger("s")
	for line := range strings.SplitSeq("confirmed 1,confirmed 2,confirmed 3,refused 4,unknown 5,unknown 6,received 1,received 3,received 3,received 4,received 5,received 7", ",") {
		if err := l.note("s " + line); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprintf("%+v", l.streams["s"].audit()); got != "{lost:[2] repeated:[3] unwanted:[4 7]}" {
		t.Error(got)
	}
}

// follow runs a client until the test ends. Closing the result tells it to finish its streams.
func (l *ledger) follow(t *testing.T, client *exec.Cmd) io.Closer {
	var complaints strings.Builder
	client.Stderr = &complaints
	input, _ := client.StdinPipe() // these fail only once the command has started
	output, _ := client.StdoutPipe()
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if err := l.note(lines.Text()); err != nil {
				t.Error(err)
			}
		}
		if err := client.Wait(); t.Context().Err() == nil {
			t.Errorf("%s ended by itself: %v", client.Path, err)
		}
		if t.Failed() {
			t.Logf("%s printed:\n%s", client.Path, complaints.String()[max(0, complaints.Len()-2000):])
		}
	})
	t.Cleanup(reading.Wait)
	return input
}

// startLoad gives the clients every node's address. finish ends their streams, and checks the ledger.
func (s *site) startLoad() (l *ledger, finish func()) {
	t, arguments := s.t, []string{"load.py"}
	for _, n := range s.Cluster {
		arguments = append(arguments, hostOf(n))
	}
	l = newLedger("qos1", "qos2", "transacted", "xa")
	clients := []io.Closer{l.follow(t, python(t, arguments...)), l.follow(t, java(t, "Load", s.failoverURL()))}
	l.awaitConfirmations(t)
	return l, func() {
		for _, client := range clients {
			client.Close()
		}
		l.await(t, "has ended", func(_ string, s *stream) bool { return s.ended })
		l.check(t)
	}
}

// TestInteropLoadUnderRandomFaults has stock clients send and receive through one fault after another.
// Nothing that was confirmed may be lost, and only QoS 1 may repeat.
func TestInteropLoadUnderRandomFaults(t *testing.T) {
	t.Parallel()
	length, random, counts := faultsLast(t), seeded(t), map[string]int{}
	s := startSite(t)
	defer s.checkLogs()
	l, finish := s.startLoad()

	faults := randomFaults(random)
	for began := time.Now(); time.Since(began) < length; {
		random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for _, f := range faults {
			if time.Since(began) >= length {
				break
			}
			leader, followers := s.Settle()
			victim, lasts := []*node{leader, leader, followers[0], followers[1]}[random.IntN(4)], time.Duration(random.IntN(4000))*time.Millisecond
			t.Logf("%s: %s, %s, for %s; %s leads", time.Now().UTC().Format("15:04:05.000"), s.name(victim), f.name, lasts, s.name(leader))
			s.checkRunning()
			f.begin(s, victim)
			counts[f.name]++
			time.Sleep(lasts)
			s.heal()
			l.awaitConfirmations(t)
		}
	}
	t.Logf("the faults: %v", counts)
	s.Settle()
	finish()
}

func randomFaults(random *rand.Rand) []fault {
	// Damage may lie unnoticed, so it is kept to one node: a minority.
	damaged := random.IntN(3)
	flipOnOneNode := fault{"flipped bits", func(s *site, _ *node) { flip(random, 0.3).begin(s, s.Cluster[damaged]) }}
	return []fault{
		kill, freeze, terminate, isolate, mute, deafen, wipe, flipOnOneNode, killAll,
		{"one link cut", func(s *site, n *node) { s.cut(n, s.Without(n)[random.IntN(2)]) }},
		{"SIGKILL, and SIGSTOP of another meanwhile", func(s *site, n *node) {
			n.Kill()
			time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
			freeze.begin(s, s.Without(n)[random.IntN(2)])
		}},
	}
}

func (s *site) checkRunning() {
	for _, n := range s.Cluster {
		if !n.Running() {
			s.t.Fatalf("%s has ended by itself", s.name(n))
		}
	}
}

func (s *site) checkLogs() {
	for _, n := range s.Cluster {
		if found := regexp.MustCompile(`(?m)^.*(panic|fatal error).*$`).FindString(n.Log()); found != "" {
			s.t.Errorf("%s logged: %s", s.name(n), found)
		}
		if folder := os.Getenv("INTEROP_LOGS"); folder != "" {
			if err := os.WriteFile(filepath.Join(folder, s.name(n)+".log"), []byte(n.Log()), 0o600); err != nil {
				s.t.Error(err)
			}
		}
	}
}
