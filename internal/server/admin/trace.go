package admin

import (
	"cmp"
	"context"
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
}

func trace(r *request) error {
	limit, badLimit := r.limit()
	groups, badGroup := r.groups()
	if err := cmp.Or(badLimit, badGroup); err != nil {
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
	answer, err := traceIn(r.Context(), groups, asTyped, until)
	// A space around an id most likely came with pasting it, but may be part of it.
	if err == nil && len(answer.Items) == 0 && trimmed != asTyped {
		answer, err = traceIn(r.Context(), groups, trimmed, until)
	}
	if err != nil {
		return err
	}
	if _, unsearched, _ := r.scope(); len(unsearched) > 0 {
		answer.Complete = false
	}
	return reply(r, http.StatusOK, answer)
}

func traceIn(ctx context.Context, groups []*actors.Group, query actors.TraceQuery, until time.Time) (Trace, error) {
	answer := Trace{Items: []actors.Story{}, Complete: true}
	for _, g := range groups {
		stories, complete, err := g.Trace(ctx, query, until)
		if err != nil {
			return Trace{}, err
		}
		answer.Items = append(answer.Items, stories...)
		slices.SortStableFunc(answer.Items, actors.CompareStories)
		answer.Complete = answer.Complete && complete && len(answer.Items) <= query.Limit
		answer.Items = answer.Items[:min(len(answer.Items), query.Limit)]
	}
	return answer, nil
}
