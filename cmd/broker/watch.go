package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/base/printable"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/cluster"
)

const (
	watchEvery = 100 * time.Millisecond
	// watchOutage is how long the status may fail, as it does behind a balancer while nodes come and go.
	watchOutage = 10 * time.Second
	// progressEvery parts the lines that say what a command waits for.
	progressEvery = 2 * time.Second
)

// watch follows a change that a cluster carries out.
type watch struct {
	*remote
	patience time.Duration
	// leaving is a node that ends once the change is done. It may be the one that is asked.
	leaving string
}

// judge says whether a status shows the change done, with the outcome if so, and else with what is awaited.
type judge func(*cluster.Status) (words string, done bool)

func addWatch(cmd *cobra.Command) *watch {
	w := &watch{remote: addRemote(cmd)}
	cmd.Flags().DurationVar(&w.patience, "wait", 24*time.Hour, "how long to wait for the cluster to carry it out; 0 to return at once")
	return w
}

// until prints the outcome or, under --json, the status that shows it.
func (w *watch) until(layout uint64, look judge) error {
	outcome := "The cluster is carrying that out; `broker cluster status` shows how far it is."
	status, err := w.await(layout, func(s *cluster.Status) (string, bool) {
		words, done := look(s)
		if done {
			outcome = words
		}
		return words, done
	})
	switch {
	case err != nil && w.leaving != "" && status.Node == w.leaving && w.cmd.Root().Context().Err() == nil && !w.answers():
		status.Nodes = slices.DeleteFunc(status.Nodes, func(n cluster.NodeStatus) bool { return n.Name == w.leaving })
		outcome = w.leaving + " has ended, as it does once it is removed; another node's status shows whether it was.\n" + advise(&status)
	case err != nil:
		return err
	}
	if w.json {
		return printJSON(w.remote, status)
	}
	p := newPage(w.cmd.OutOrStdout())
	p.lines(outcome)
	return p.flush()
}

func (w *watch) status() (cluster.Status, error) {
	return ask[cluster.Status](w.remote, client.Request{Path: "/cluster"})
}

func (w *watch) answers() bool {
	_, err := w.status()
	return err == nil
}

// await returns the last status that it saw. It judges none from before the layout that has the change.
func (w *watch) await(layout uint64, look judge) (last cluster.Status, _ error) {
	began, awaited, said := time.Now(), "the node has yet to hear of it", ""
	answered, spoke := began, began
	for {
		status, err := w.status()
		if err == nil {
			last, answered = status, time.Now()
		} else if time.Since(answered) > watchOutage || last.Node == w.leaving && last.Node != "" && time.Since(answered) > time.Second {
			return last, err
		}
		var done bool
		if err == nil && status.Layout >= layout {
			awaited, done = look(&status)
		}
		switch {
		case done || w.patience <= 0:
			return last, nil
		case time.Since(began) > w.patience:
			return last, fmt.Errorf("after %v, %s; the change goes on", w.patience, awaited)
		case awaited != said && time.Since(spoke) > progressEvery:
			w.cmd.PrintErrln("waiting:", printable.Line(awaited))
			said, spoke = awaited, time.Now()
		}
		select {
		case <-time.After(watchEvery):
		case <-w.cmd.Root().Context().Done():
			return last, fmt.Errorf("interrupted while %s; the change goes on", awaited)
		}
	}
}

// lines adds prose that has line breaks of its own.
func (p *page) lines(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.row(line)
	}
}
