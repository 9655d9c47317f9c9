package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxRows keeps the page of a large fleet within what a browser draws.
const maxRows = 1000

// maxCounted clients that have no row still get a line of figures, in each class.
const maxCounted = 10_000

// class is the clients that one entry of a scenario describes.
type class struct {
	title   string
	clients []*client
	shown   []*client // those that have a row
	counted []*client // those that have only their figures
}

// classify sorts clients into their classes, and shares the rows out evenly among those.
// A class that is smaller than its share, as backends are, leaves the rest to the larger ones.
func classify(clients []*client) (classes []*class) {
	byTitle := make(map[string]*class)
	for _, c := range clients {
		title := fmt.Sprintf("%s / %s · %s", c.Group, c.Class, strings.ToUpper(string(c.Protocol)))
		if byTitle[title] == nil {
			byTitle[title] = &class{title: title}
			classes = append(classes, byTitle[title])
		}
		byTitle[title].clients = append(byTitle[title].clients, c)
	}
	left := maxRows
	for i, c := range slices.SortedStableFunc(slices.Values(classes), func(a, b *class) int { return len(a.clients) - len(b.clients) }) {
		c.shown = worstOff(c.clients, max(left/(len(classes)-i), 1))
		left -= len(c.shown)
		rest := slices.DeleteFunc(slices.Clone(c.clients), func(member *client) bool {
			_, shown := slices.BinarySearchFunc(c.shown, member, byNumber)
			return shown
		})
		c.counted = worstOff(rest, maxCounted)
	}
	return classes
}

// worstOff picks the clients that fared worst, and keeps their order.
func worstOff(clients []*client, limit int) []*client {
	if len(clients) <= limit {
		return clients
	}
	picked := slices.SortedStableFunc(slices.Values(clients), func(a, b *client) int {
		return cmp.Or(b.Missed-a.Missed, b.Late-a.Late, cmp.Compare(b.worst, a.worst), b.Faults-a.Faults)
	})[:limit]
	slices.SortFunc(picked, byNumber)
	return picked
}

func byNumber(a, b *client) int { return a.Number - b.Number }
