package main

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/audit"
	"actormq/internal/server/config"
)

func init() { commands = append(commands, auditCommand) }

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit [SEARCH]", Short: "Show who changed what, and who logged in, the newest first", Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  broker audit orders --kind change --since 24h",
	}
	r, flags := addRemote(cmd), cmd.Flags()
	kind, result := flags.String("kind", "", "only change, session, transfer or refusal"), flags.String("result", "", "only done, refused, failed or unknown")
	operator, since := flags.String("operator", "", "only what this `login` did"), flags.String("since", "", "only the last so much `time`, such as 30m or 7d")
	cursor, limit := flags.String("cursor", "", "go on where an earlier page ended"), flags.Int("limit", 100, "show this many rows, up to 1000")
	cmd.RunE = func(_ *cobra.Command, search []string) error {
		query := url.Values{"search": search, "kind": {*kind}, "result": {*result}, "operator": {*operator}, "cursor": {*cursor}, "limit": {number(*limit)}}
		if *since != "" {
			var span config.Duration
			if err := span.UnmarshalText([]byte(*since)); err != nil {
				return errors.New("--since: " + err.Error())
			}
			query.Set("since", number(max(0, time.Now().Add(-time.Duration(span)).UnixMilli())))
		}
		return show(r, client.Request{Path: "/audit", Query: query}, printAudit)
	}
	return cmd
}

func printAudit(p *page, log admin.AuditPage) {
	p.row("WHEN", "OPERATOR", "FROM", "VIA", "GROUP", "ACTION", "RESULT", "DETAILS")
	for _, e := range log.Items {
		p.row(time.UnixMilli(e.At).Format(time.RFC3339), cmp.Or(e.Operator, "-"), cmp.Or(e.Address, "-")+note(e.ForwardedFor != "", " for "+e.ForwardedFor),
			cmp.Or(e.Via, "-"), cmp.Or(e.Group, "-"), strings.TrimSpace(e.Action+" "+e.Target), auditResult(&e), strings.Trim(strings.Join(append(e.Details, e.Error), "; "), "; "))
	}
	if log.Next != "" {
		p.line("(%d of %d; for older ones, add --cursor %s)", len(log.Items), log.Total, log.Next)
	}
}

func auditResult(e *audit.Entry) string {
	return string(e.Result) + note(e.Count > 1, " "+number(e.Count)+" times")
}
