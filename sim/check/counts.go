package check

import "slices"

// Counts are what a run came to. Any from Lost on is a violation.
type Counts struct {
	// Published counts messages; Acknowledged, those that the broker confirmed; Refused, those that it would not take.
	Published    int `json:"published"`
	Acknowledged int `json:"acknowledged"`
	// Delivered counts a message once for each subscription; Redelivered, the allowed repeats.
	Delivered   int `json:"delivered"`
	Redelivered int `json:"redelivered"`
	Refused     int `json:"refused"`
	// Removed counts the copies that a rule took away; Waiting, those left in a queue where nobody wants them.
	Removed int `json:"removed"`
	Waiting int `json:"waiting"`

	Lost       int `json:"lost"`
	Duplicated int `json:"duplicated"`
	Reordered  int `json:"reordered"`
	Unflagged  int `json:"unflagged"`
	Leaked     int `json:"leaked"`
	Corrupted  int `json:"corrupted"`
	Undrained  int `json:"undrained"`
	Late       int `json:"late"`
	Untimely   int `json:"untimely"`
	Stale      int `json:"stale"`
	Exceeded   int `json:"exceeded"`
	Miscounted int `json:"miscounted"`
	Diverged   int `json:"diverged"`
	Mistraced  int `json:"mistraced"`
}

// Tally is a count with its name.
type Tally struct {
	Name  string
	Count *int
}

// Any reports whether there was one.
func (t Tally) Any() bool { return *t.Count > 0 }

// Tallies lists the counts of traffic, and those of violations.
func (c *Counts) Tallies() (traffic, violations []Tally) {
	traffic = []Tally{
		{"published", &c.Published}, {"acknowledged", &c.Acknowledged}, {"delivered", &c.Delivered}, {"redelivered", &c.Redelivered},
		{"refused", &c.Refused}, {"removed", &c.Removed}, {"waiting", &c.Waiting},
	}
	return traffic, []Tally{
		{"lost", &c.Lost}, {"duplicated", &c.Duplicated}, {"reordered", &c.Reordered}, {"unflagged", &c.Unflagged},
		{"leaked", &c.Leaked}, {"corrupted", &c.Corrupted}, {"undrained", &c.Undrained}, {"late", &c.Late},
		{"untimely", &c.Untimely}, {"stale", &c.Stale}, {"exceeded", &c.Exceeded}, {"miscounted", &c.Miscounted},
		{"diverged", &c.Diverged}, {"mistraced", &c.Mistraced},
	}
}

// Add adds another run's counts.
func (c *Counts) Add(other Counts) {
	theirs := slices.Concat(other.Tallies())
	for i, tally := range slices.Concat(c.Tallies()) {
		*tally.Count += *theirs[i].Count
	}
}
