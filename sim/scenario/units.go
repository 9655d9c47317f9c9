package scenario

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"actormq/internal/server/config"
)

// QoS is MQTT's. In the other protocols, 1 and 2 both mean persistent and acknowledged.
type QoS uint8

// UnmarshalText implements encoding.TextUnmarshaler.
func (q *QoS) UnmarshalText(text []byte) error {
	var digit string
	if err := config.OneOf(&digit, text, "0", "1", "2"); err != nil {
		return err
	}
	*q = QoS(digit[0] - '0')
	return nil
}

// Count is a whole number. A file may not set it to 0, which stands for the default.
type Count int

const maxCount = 100_000

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(string(text)), "_", ""))
	if err != nil || n < 1 || n > maxCount {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, maxCount)
	}
	*c = Count(n)
	return nil
}

// Span is a time, or a range of times such as "5s to 40s".
type Span struct{ Least, Most time.Duration }

const longest = 365 * 24 * time.Hour

var spanSeparator = regexp.MustCompile(`\pZ+to\pZ+|\.\.|[-–]`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Span) UnmarshalText(text []byte) error {
	ends := spanSeparator.Split(string(text), 2)
	var least, most config.Duration
	if least.UnmarshalText([]byte(strings.TrimSpace(ends[0]))) != nil || most.UnmarshalText([]byte(ends[len(ends)-1])) != nil ||
		most < least || time.Duration(most) > longest {
		return fmt.Errorf(`%q is not a time such as 30s, or a rising range such as "5s to 2m", of up to a year`, text)
	}
	*s = Span{time.Duration(least), time.Duration(most)}
	return nil
}

// Pick returns any time in the range.
func (s Span) Pick(random *rand.Rand) time.Duration {
	return s.Least + time.Duration(random.Int64N(int64(s.Most-s.Least)+1))
}

// checkSeconds is for times that MQTT carries.
func checkSeconds(key string, d config.Duration) error {
	if time.Duration(d)%time.Second != 0 || time.Duration(d) > longest {
		return refuse(key, "it must be whole seconds, up to a year")
	}
	return nil
}

// Priority is JMS's, from 0 to 9.
type Priority uint8

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Priority) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 8)
	if err != nil || n > 9 {
		return fmt.Errorf("%q is not a priority from 0 to 9", text)
	}
	*p = Priority(n)
	return nil
}

// Percentage is a part of the whole, from 0 to 1.
type Percentage float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Percentage) UnmarshalText(text []byte) error {
	digits, marked := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if valid := err == nil && n >= 0 && n <= 100; !valid || !marked && n != 0 {
		return fmt.Errorf("%q is not a percentage such as 5%%", text)
	}
	*p = Percentage(n / 100)
	return nil
}

// Draw reports true that often. It draws nothing for 0.
func (p Percentage) Draw(random *rand.Rand) bool { return p > 0 && random.Float64() < float64(p) }
