package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Size is a number of bytes. Its units count in 1,024s however they are spelled, as in ActiveMQ.
type Size int64

var (
	quantity  = regexp.MustCompile(`^([0-9][0-9_]*(?:\.[0-9]+)?)\pZ*([a-zµ]*)\pZ*`)
	sizeUnits = units(map[string]float64{
		"b byte bytes": 1, "k kb ki kib": 1 << 10, "m mb mi mib": 1 << 20, "g gb gi gib": 1 << 30, "t tb ti tib": 1 << 40,
	})
	timeUnits = units(map[string]float64{
		"ns": 1, "us µs": 1e3, "ms millisecond milliseconds": 1e6, "s sec secs second seconds": 1e9,
		"m min mins minute minutes": 60e9, "h hr hrs hour hours": 3600e9, "d day days": 86400e9, "w week weeks": 7 * 86400e9,
	})
)

func units(spellings map[string]float64) map[string]float64 {
	all := map[string]float64{}
	for names, worth := range spellings {
		for name := range strings.FieldsSeq(names) {
			all[name] = worth
		}
	}
	return all
}

// measure adds up terms such as "1h 30m".
func measure(text []byte, units map[string]float64) (total int64, ok bool) {
	var sum float64
	for rest := strings.ToLower(strings.TrimSpace(string(text))); rest != "" || !ok; ok = true {
		term := quantity.FindStringSubmatch(rest)
		if term == nil || units[term[2]] == 0 {
			return 0, false
		}
		number, _ := strconv.ParseFloat(strings.ReplaceAll(term[1], "_", ""), 64)
		sum += number * units[term[2]]
		rest = rest[len(term[0]):]
	}
	return int64(math.Round(sum)), sum < 1<<62
}

// ParseSize reads a number of bytes, with or without a unit.
func ParseSize(text string) (Size, error) {
	if n, err := parseCount(text); err == nil {
		return Size(n), nil
	}
	if n, ok := measure([]byte(text), sizeUnits); ok {
		return Size(n), nil
	}
	return 0, fmt.Errorf("%q is not a size such as 4096, 10MB or 1.5 GiB", text)
}

// String uses the largest unit that divides the size.
func (s Size) String() string {
	unit, names := 0, [...]string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; s != 0 && s%1024 == 0 && unit < len(names)-1; unit++ {
		s /= 1024
	}
	return fmt.Sprintf("%d %s", int64(s), names[unit])
}

// Duration is a time.Duration that also knows days and weeks.
type Duration time.Duration

// UnmarshalText needs a unit on all but zero: ActiveMQ's bare numbers are milliseconds, Mosquitto's seconds.
func (d *Duration) UnmarshalText(text []byte) error {
	n, ok := measure(text, timeUnits)
	if !ok && string(text) != "0" {
		return fmt.Errorf("%q is not a time with a unit, such as 500ms, 30s, 5m, 12h or 7d", text)
	}
	*d = Duration(n)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number of 0 or more, such as 10000", text)
	}
	return n, nil
}

func parseFactor(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(n >= 0 && n <= 1e6) {
		return 0, fmt.Errorf("%q is not a number from 0 to a million, such as 1.5", text)
	}
	return n, nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// OneOf sets a word, in any case and with "_" for "-", if it is among the choices.
func OneOf[Word ~string](word *Word, text []byte, choices ...Word) error {
	*word = Word(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(text))), "_", "-"))
	if !slices.Contains(choices, *word) {
		return fmt.Errorf("%q is not one of %v", text, choices)
	}
	return nil
}
