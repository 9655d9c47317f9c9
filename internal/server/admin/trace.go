package admin

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"actormq/actors"
	"actormq/internal/server/address"
)

// traceTime bounds a trace's search of the store.
const traceTime = 15 * time.Second

// Trace answers a question to the trace.
type Trace struct {
	Items    []actors.Story `json:"items"`
	Complete bool           `json:"complete"`
	Gaps
}

func trace(r *request) error {
	limit, err := r.limit()
	if err != nil {
		return err
	}
	query := func(tidy func(string) string) actors.TraceQuery {
		param := func(name string) string { return tidy(r.param(name)) }
		return actors.TraceQuery{
			ID: param("id"), CorrelationID: param("correlation_id"), Client: param("client"), Destination: respell(param("destination")), Limit: limit,
		}
	}
	asTyped := query(func(text string) string { return text })
	trimmed := query(func(text string) string { return cmp.Or(address.Trim(text), text) })
	until := time.Now().Add(traceTime)
	answer, err := gatherTrace(r, asTyped, until)
	// A space around an id most likely came with pasting it, but may be part of it.
	if err == nil && len(answer.Items) == 0 && trimmed != asTyped {
		answer, err = gatherTrace(r, trimmed, until)
	}
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, answer)
}

func gatherTrace(r *request, query actors.TraceQuery, until time.Time) (Trace, error) {
	parts, err := traceOfNode.ask(r, inquiry{query, time.Until(until)})
	if err != nil {
		return Trace{}, err
	}
	answer := parts[0].Answer
	for _, p := range parts[1:] { // a story that has come from another node has lost what breaks ties
		answer.add(p.Answer, query.Limit, func(a, b actors.Story) int { return cmp.Compare(b.At, a.At) })
	}
	answer.Gaps = r.gaps()
	return answer, nil
}

type inquiry struct {
	Query actors.TraceQuery
	Time  time.Duration
}

var traceOfNode = newQuestion("trace", leaders, func(r *request, q inquiry) (Trace, error) {
	groups, err := r.groups()
	if err != nil {
		return Trace{}, err
	}
	_, unsearched, _ := r.scope()
	answer, until := Trace{Items: []actors.Story{}, Complete: len(unsearched) == 0}, time.Now().Add(q.Time)
	for _, g := range groups {
		var found Trace
		if found.Items, found.Complete, err = g.Trace(r.Context(), q.Query, until); err != nil {
			return Trace{}, err
		}
		answer.add(found, q.Query.Limit, actors.CompareStories)
	}
	return answer, nil
})

func (t *Trace) add(more Trace, limit int, order func(a, b actors.Story) int) {
	t.Items = append(t.Items, more.Items...)
	slices.SortStableFunc(t.Items, order)
	t.Complete = t.Complete && more.Complete && len(t.Items) <= limit
	t.Items = t.Items[:min(len(t.Items), limit)]
}
