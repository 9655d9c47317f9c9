package scenario

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"actormq/internal/server/config"
)

//go:embed shipped/*.yaml
var shipped embed.FS

const maxFileBytes = 1 << 20

// Names lists the shipped scenarios.
func Names() (names []string) {
	files, _ := shipped.ReadDir("shipped") // it is embedded
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// Text returns the shipped scenario with this name, or else the file.
func Text(name string) ([]byte, error) {
	if text, err := shipped.ReadFile("shipped/" + name + ".yaml"); err == nil {
		return text, nil
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is no file, and none of %s", name, strings.Join(Names(), ", "))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a scenario may have %s", name, config.Size(maxFileBytes))
	}
	return text, err
}

// Load reads the shipped scenario with this name, or else the file.
func Load(name string) (*Scenario, error) {
	text, err := Text(name)
	if err != nil {
		return nil, err
	}
	return Parse(name, text)
}

// Parse reads a scenario. An error names the line and the cause.
func Parse(name string, text []byte) (*Scenario, error) {
	s, err := config.Decode[Scenario](name, text)
	if err == nil {
		s.Name = name
	}
	return s, err
}

// Scale sets the duration and the number of devices; 0 leaves either as it is. Fixed times of faults
// and actions keep their place in the run, and classes their proportions, with at least one device each.
func (s *Scenario) Scale(duration time.Duration, devices int) error {
	if duration < 0 || duration > longest || devices < 0 || devices > maxCount {
		return fmt.Errorf("a run may last up to a year, and have up to %d devices", maxCount)
	}
	if duration > 0 {
		factor := float64(duration) / float64(s.Duration)
		for t := range s.timings {
			for i, at := range t.At {
				t.At[i] = Span{time.Duration(float64(at.Least) * factor), time.Duration(float64(at.Most) * factor)}
			}
		}
		s.Duration = config.Duration(duration)
	}
	if before := s.Devices(); devices > 0 {
		if before == 0 {
			return fmt.Errorf("%s has backends only, so there are no devices to scale", s.Name)
		}
		for _, g := range s.Groups {
			for i := range g.Devices {
				count := int(g.Devices[i].Count)
				scaled := max(count*devices/before, 1)
				g.Devices[i].Count, before, devices = Count(scaled), before-count, devices-scaled
			}
		}
	}
	return s.checkSize()
}

// timings yields that of each fault and action, and whether it is for each client.
func (s *Scenario) timings(yield func(t *Timing, perClient bool) bool) {
	for i := range s.Faults {
		if !yield(&s.Faults[i].Timing, !s.Faults[i].Kind.OfBroker()) {
			return
		}
	}
	for _, g := range s.Groups {
		for i := range g.Operator {
			if !yield(&g.Operator[i].Timing, false) {
				return
			}
		}
	}
}

// Devices counts the devices of all groups.
func (s *Scenario) Devices() (count int) {
	for _, g := range s.Groups {
		for _, class := range g.Devices {
			count += int(class.Count)
		}
	}
	return count
}

// checkSize refuses a run whose history, which is kept in memory, would be far too long.
func (s *Scenario) checkSize() error {
	const maxEvents, maxClients = 10_000_000, 2 * maxCount
	var events, clients float64
	times := func(every config.Duration) float64 { return float64(s.Duration) / float64(every) }
	for i := range s.Groups {
		for _, class := range s.Groups[i].Classes() {
			clients += float64(class.Count)
			for _, p := range class.Publish {
				events += float64(class.Count) * (float64(p.Burst)*float64(1+p.Repeat)*times(p.Every) + float64(p.Spread))
			}
		}
	}
	for t, perClient := range s.timings {
		count := float64(len(t.At))
		if t.Every > 0 {
			count += times(t.Every)
		}
		if perClient {
			count *= clients
		}
		events += count
	}
	if events > maxEvents || clients > maxClients {
		return fmt.Errorf("the run would have %.0f clients and about %.0f messages and faults; it may have %d and %d",
			clients, events, maxClients, maxEvents)
	}
	return nil
}
