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
	actors.TraceAnswer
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
			ID: param("id"), CorrelationID: param("correlation_id"), Client: param("client"), Destination: respell(param("destination")),
			Direction: actors.Direction(r.param("direction")), Cursor: r.param("cursor"), Limit: limit,
		}
	}
	asTyped := query(func(text string) string { return text })
	trimmed := query(func(text string) string { return cmp.Or(address.Trim(text), text) })
	until := time.Now().Add(traceTime)
	answer, err := gatherTrace(r, asTyped, until)
	// A space around an id most likely came with pasting it, but may be part of it.
	if err == nil && trimmed != asTyped && !slices.ContainsFunc(answer.Items, func(s actors.Story) bool { return !s.Missed }) {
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
	for _, p := range parts[1:] {
		answer.Add(p.Answer.TraceAnswer, query.Limit)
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
	answer := Trace{TraceAnswer: actors.TraceAnswer{Items: []actors.Story{}, Filters: []actors.FilterInfo{}, Complete: len(unsearched) == 0}}
	until := time.Now().Add(q.Time)
	for _, g := range groups {
		found, err := g.Trace(r.Context(), q.Query, until)
		if err != nil {
			return Trace{}, err
		}
		answer.Add(found, q.Query.Limit)
	}
	return answer, nil
})
