package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"actormq/internal/base/printable"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

// remote is a command's way to a running broker, and to its output.
type remote struct {
	cmd     *cobra.Command
	options client.Options
	json    bool
	client  *client.Client // once connected
}

// addRemote gives a command, and those under it, the flags that reach a broker.
func addRemote(cmd *cobra.Command) *remote {
	r := &remote{cmd: cmd}
	flags := cmd.PersistentFlags()
	flags.StringVar(&r.options.URL, "url", "", "the broker's HTTP port (ACTORMQ_URL; default http://127.0.0.1:8161)")
	flags.StringVar(&r.options.User, "user", "", "who to log in as (ACTORMQ_USER); the password is ACTORMQ_PASSWORD, or is asked for")
	flags.StringVar(&r.options.Group, "group", "", "the group to look at or act on (ACTORMQ_GROUP)")
	flags.StringVar(&r.options.CAFile, "ca", "", "PEM `file` of the authorities to trust (ACTORMQ_CA)")
	flags.StringVar(&r.options.CertFile, "cert", "", "PEM `file` of a certificate to log in with (ACTORMQ_CERT)")
	flags.StringVar(&r.options.KeyFile, "key", "", "PEM `file` of that certificate's key (ACTORMQ_KEY)")
	flags.BoolVar(&r.json, "json", false, "print JSON, for scripts")
	return r
}

// connect returns the client that the flags and the environment describe.
func (r *remote) connect() (_ *client.Client, err error) {
	if r.client != nil {
		return r.client, nil
	}
	o := r.options
	for name, option := range map[string]*string{"URL": &o.URL, "USER": &o.User, "PASSWORD": &o.Password, "GROUP": &o.Group, "CA": &o.CAFile, "CERT": &o.CertFile, "KEY": &o.KeyFile} {
		*option = cmp.Or(*option, os.Getenv("ACTORMQ_"+name))
	}
	// Beside the broker, as in its container, its own admin password will do. It goes to no other broker.
	if secret := os.Getenv("ACTORMQ_ADMIN_PASSWORD"); secret != "" && o.URL == "" && o.User == "" {
		o.User, o.Password = "admin", secret
	}
	if input := int(os.Stdin.Fd()); o.User != "" && o.Password == "" && term.IsTerminal(input) && !completing() {
		r.cmd.PrintErrf("Password for %s: ", o.User)
		typed, err := term.ReadPassword(input)
		if r.cmd.PrintErrln(); err != nil {
			return nil, err
		}
		o.Password = string(typed)
	}
	o.URL = cmp.Or(o.URL, "http://127.0.0.1:8161")
	r.client, err = client.New(o)
	return r.client, err
}

// completing reports whether the shell is asking for completions, when nothing may prompt.
func completing() bool {
	return len(os.Args) > 1 && strings.HasPrefix(os.Args[1], cobra.ShellCompRequestCmd)
}

// ask makes one request of the broker.
func ask[T any](r *remote, request client.Request) (answer T, err error) {
	c, err := r.connect()
	if err != nil {
		return answer, err
	}
	return client.Call[T](r.cmd.Root().Context(), c, request)
}

// show makes one request and prints the answer: as it came under --json, and otherwise through describe.
func show[T any](r *remote, request client.Request, describe func(*page, T)) error {
	raw, err := ask[json.RawMessage](r, request)
	if err != nil {
		return err
	}
	if raw == nil {
		raw = json.RawMessage("{}")
	}
	if r.json {
		return printJSON(r, raw)
	}
	var answer T
	if err := json.Unmarshal(raw, &answer); err != nil {
		return fmt.Errorf("cannot read the broker's answer: %w", err)
	}
	p := newPage(r.cmd.OutOrStdout())
	describe(p, answer)
	var gaps admin.Gaps
	if json.Unmarshal(raw, &gaps) == nil {
		describeGaps(p, gaps.Missing)
	}
	return p.flush()
}

// describeGaps says what a cluster's answer leaves out.
func describeGaps(p *page, gaps []admin.Gap) {
	const most = 5
	for _, gap := range gaps[:min(len(gaps), most)] {
		p.line("(missing: %s)", gap)
	}
	if len(gaps) > most {
		p.line("(and %d more are missing; --json lists them)", len(gaps)-most)
	}
}

// printJSON prints a value on one line.
func printJSON[T any](r *remote, value T) error {
	document, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(r.cmd.OutOrStdout(), printable.JSON(document))
	}
	return err
}

// page is output for people. Whatever goes into it stays text on a terminal.
type page struct{ w *tabwriter.Writer }

func newPage(w io.Writer) *page { return &page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// row adds a row to a table; rows that follow each other line up.
func (p *page) row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = printable.Line(cell)
	}
	_, _ = fmt.Fprintln(p.w, strings.Join(safe, "\t")) // flush reports a failure
}

// line adds a line of prose.
func (p *page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func (p *page) flush() error { return p.w.Flush() }
