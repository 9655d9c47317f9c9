package admin

import (
	"net/http"
	"slices"
	"strings"

	"actormq/actors"
)

// messageList is a list of messages that spans groups, one group after another. Its cursor is a group's name, a colon, and that group's cursor.
type messageList struct {
	reader   pageReader
	cursorOf func(*Message) string // the group's cursor after it
	total    func(*actors.Totals) int64
	parts    question[none, []groupPage]
}

// groupPage is one group's part of a page. It has only its total if it lies before the cursor, or was left unread.
type groupPage struct {
	Messages
	Group  string
	Unread bool
}

func newMessageList(name string, reader pageReader, cursorOf func(*Message) string, total func(*actors.Totals) int64) *messageList {
	l := &messageList{reader: reader, cursorOf: cursorOf, total: total}
	l.parts = newQuestion(name, leaders, l.readGroups)
	return l
}

// readGroups reads this node's groups until they would fill a page by themselves.
func (l *messageList) readGroups(r *request, _ none) (pages []groupPage, err error) {
	const mostBytes = 32 << 20
	groups, err := r.groups()
	if err != nil {
		return nil, err
	}
	room, err := r.limit()
	if err != nil {
		return nil, err
	}
	first, cursor, _ := strings.Cut(r.param("cursor"), ":")
	bytes := 0
	for _, g := range slices.SortedFunc(slices.Values(groups), func(a, b *actors.Group) int { return strings.Compare(a.Name, b.Name) }) {
		var totals actors.Totals
		g.AddCounts(&totals)
		page := groupPage{Group: g.Name, Messages: Messages{Total: l.total(&totals)}}
		switch {
		case g.Name < first || page.Total == 0 && len(pages) > 0: // the first is read all the same, which checks the request
		case room <= 0 || bytes >= mostBytes:
			page.Unread = true
		default:
			if g.Name != first {
				cursor = ""
			}
			if page.Messages, err = l.reader.read(r, g, cursor); err != nil {
				return nil, err
			}
			if room -= len(page.Items); page.Next != "" {
				room = 0
			}
			for i := range page.Items {
				bytes += len(page.Items[i].Text)
			}
		}
		pages = append(pages, page)
	}
	return pages, nil
}

// serve answers for the group that the request names or, without one, for all.
func (l *messageList) serve(r *request) error {
	if r.named() != "" {
		return in(l.reader.serve)(r)
	}
	limit, err := r.limit()
	if err != nil {
		return err
	}
	parts, err := l.parts.ask(r, none{})
	if err != nil {
		return err
	}
	var pages []groupPage
	for _, p := range parts {
		pages = append(pages, p.Answer...)
	}
	slices.SortFunc(pages, func(a, b groupPage) int { return strings.Compare(a.Group, b.Group) })
	all := Messages{Items: []Message{}, Hint: selectorHint(r.param("selector")), Gaps: r.gaps()}
	for _, page := range pages {
		all.Total += page.Total
		switch room := limit - len(all.Items); {
		case all.Next != "":
		case page.Unread || room == 0 && (len(page.Items) > 0 || page.Next != ""):
			all.Next = page.Group + ":"
		case len(page.Items) > room:
			all.Items, all.Next = append(all.Items, page.Items[:room]...), page.Group+":"+l.cursorOf(&page.Items[room-1])
		case page.Next != "":
			all.Items, all.Next, all.StoppedAfter = append(all.Items, page.Items...), page.Group+":"+page.Next, page.StoppedAfter
		default:
			all.Items = append(all.Items, page.Items...)
		}
	}
	return reply(r, http.StatusOK, all)
}
