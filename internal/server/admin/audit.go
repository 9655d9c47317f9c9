package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/server/audit"
)

// AuditPage is one page of the audit log, the newest entry first.
type AuditPage struct {
	Items []audit.Entry `json:"items"`
	Next  string        `json:"next"`
	Total int           `json:"total"` // that match, on all pages
	Gaps
}

func (s *Server) showAudit(r *request) error {
	limit, badLimit := r.limit()
	matches, badFilter := r.auditFilter()
	// A cursor is the time and the ID of the last entry that was shown, so new entries do not shift the pages.
	timeText, lastID, _ := strings.Cut(cmp.Or(r.param("cursor"), fmt.Sprint(math.MaxInt64)), ".")
	lastAt, err := strconv.ParseInt(timeText, 10, 64)
	if err != nil {
		return failure(http.StatusBadRequest, "the cursor is not one that this route gave")
	} else if err := cmp.Or(badLimit, badFilter); err != nil {
		return err
	}
	s.withOthers(pullWait, (*request).pull)
	page := AuditPage{Items: []audit.Entry{}}
	for _, stored := range s.Audit.Entries() {
		e := *stored
		if r.operator.Group != "" && e.OperatorGroup != r.operator.Group { // of the broker's own operators, a group learns only who did what
			e.Address, e.ForwardedFor, e.Error = "", "", ""
		}
		if !matches(&e) {
			continue
		}
		page.Total++
		switch {
		case e.At > lastAt || e.At == lastAt && e.ID >= lastID:
		case len(page.Items) < limit:
			page.Items = append(page.Items, e)
		default:
			page.Next = fmt.Sprint(page.Items[limit-1].At, ".", page.Items[limit-1].ID)
		}
	}
	if c := s.Cluster; c != nil && !c.HasMajority() {
		for _, node := range s.unreached() {
			page.Missing = append(page.Missing, Gap{Node: node, Reason: "it cannot be reached, and may have newer entries"})
		}
	}
	return reply(r, http.StatusOK, page)
}

// auditFilter lets an operator of the whole broker ask for a group that has been deleted.
func (r *request) auditFilter() (func(*audit.Entry) bool, error) {
	since, badSince := r.number("since", 0, 0, math.MaxInt)
	until, badUntil := r.number("until", math.MaxInt, 0, math.MaxInt)
	kind, result := audit.Kind(r.param("kind")), audit.Result(r.param("result"))
	if kind != "" && audit.Kept[kind] == 0 {
		return nil, failure(http.StatusBadRequest, "kind takes change, session, transfer or refusal")
	} else if !slices.Contains([]audit.Result{"", audit.Done, audit.Refused, audit.Failed, audit.Unknown}, result) {
		return nil, failure(http.StatusBadRequest, "result takes done, refused, failed or unknown")
	}
	group, operator, search := r.named(), r.param("operator"), r.search()
	sees := func(e *audit.Entry) bool { return group == "" || e.Group == group }
	if r.operator.Group != "" {
		own, err := r.entry(group)
		if err != nil {
			return nil, err
		}
		sees = func(e *audit.Entry) bool { return e.Group == group && e.GroupID == own.ID }
	}
	return func(e *audit.Entry) bool {
		return sees(e) && (kind == "" || e.Kind == kind) && (result == "" || e.Result == result) && (operator == "" || e.Operator == operator) &&
			e.LastAt >= int64(since) && e.At <= int64(until) &&
			(search == nil || slices.ContainsFunc(e.Details, search) ||
				slices.ContainsFunc([]string{e.Operator, e.Action, e.Target, e.Group, e.Address, e.ForwardedFor, e.Error}, search))
	}, cmp.Or(badSince, badUntil)
}
