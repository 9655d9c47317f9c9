package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate/kahadb"
	"actormq/internal/server/migrate/transfer"
	"actormq/internal/server/node"
	"actormq/persistence"
)

func init() { migrations = append(migrations, migrateDataCommand) }

// dataMigration is one run of `broker migrate data`.
type dataMigration struct {
	cmd                           *cobra.Command
	source                        kahadb.Options
	group                         string
	dryRun, skipDamage, undo, all bool
}

func migrateDataCommand() *cobra.Command {
	var m dataMigration
	m.cmd = &cobra.Command{
		Use:   "data OLD_DIR...",
		Short: "Bring the messages of a stopped ActiveMQ into a data folder",
		Long: "Bring the queues, durable subscriptions, MQTT sessions, scheduled messages and prepared XA branches of a stopped\n" +
			"ActiveMQ into the data folder of a stopped broker, or a new one. OLD_DIR is ActiveMQ's installation, its data folder,\n" +
			"or the folder of its KahaDB or mKahaDB. It is only read. If the import is interrupted, run it again.",
		Example: "  broker migrate data /opt/activemq --dry-run\n  broker migrate data /opt/activemq --data /var/lib/actormq",
		Args: func(cmd *cobra.Command, args []string) error {
			if m.undo {
				return nil
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
		RunE: m.run,
	}
	flags := m.cmd.Flags()
	flags.String("data", "./data", "the data `folder` to import into")
	flags.String("config", "", "the YAML configuration `file`, for its data folder, groups, disk limits and policies that prioritize")
	flags.StringVar(&m.group, "group", config.DefaultGroup, "the `group` to import into, which is made if need be")
	flags.BoolVar(&m.dryRun, "dry-run", false, "read and count everything, and leave the data folder alone")
	flags.BoolVar(&m.skipDamage, "skip-damage", false, "go on without what is damaged or cannot be brought")
	flags.BoolVar(&m.undo, "undo", false, "remove an import that was interrupted, in place of finishing it")
	flags.BoolVar(&m.all, "all", false, "list every queue and subscriber, and not only the fullest")
	flags.StringVar(&m.source.Scheduler, "scheduler", "", "the `folder` of the scheduler's store, if it is elsewhere; or none")
	flags.StringVar(&m.source.Index, "index", "", "KahaDB's indexDirectory, if one was set; or none, to replay the journal alone")
	m.cmd.MarkFlagsMutuallyExclusive("undo", "dry-run")
	return m.cmd
}

func (m *dataMigration) run(cmd *cobra.Command, old []string) (err error) {
	file, err := config.LoadOffline(cmd.Flags(), os.Getenv)
	if err != nil {
		return err
	}
	if err := transfer.CheckApart(file.Data, old...); err != nil && !m.dryRun {
		return err
	}
	if m.undo {
		return m.undoImport(file)
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	go node.TuneMemory(ctx)

	m.source.Folders, m.source.Progress = old, newMeter(cmd, "replaying").show
	source, err := kahadb.Open(ctx, m.source)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	survey, err := transfer.Take(ctx, source, countMessages(cmd.ErrOrStderr(), "checking"))
	if err != nil {
		return err
	}
	if err := cmp.Or(source.CheckUnchanged(), printSurvey(cmd.OutOrStdout(), source, survey, m.all)); err != nil {
		return err
	}
	switch {
	case len(survey.Damage) > 0 && !m.skipDamage:
		return errors.New("nothing was imported, because of the damage listed above: --skip-damage imports all the rest")
	case m.dryRun:
		return m.say("Nothing was written, since this is a dry run.")
	}
	return m.importInto(ctx, file, survey)
}

func (m *dataMigration) say(format string, args ...any) error {
	p := newPage(m.cmd.OutOrStdout())
	p.line(format, args...)
	return p.flush()
}

func (m *dataMigration) importInto(ctx context.Context, file *config.Config, survey *transfer.Survey) error {
	folder, err := transfer.OpenFolder(file, zap.NewNop())
	if err != nil {
		return err
	}
	var outcome transfer.Outcome
	var target actors.ImportTarget
	madeGroup, err := folder.EnsureGroup(m.group)
	if err == nil {
		target, err = folder.Target(m.group)
	}
	if err == nil {
		outcome, err = survey.Into(ctx, target, countMessages(m.cmd.ErrOrStderr(), "importing"))
	}
	switch err = cmp.Or(err, folder.Close()); {
	case errors.Is(err, actors.ErrImported):
		return m.say("All this has been imported into the group %s of %s before, so nothing was changed.", m.group, file.Data)
	case errors.Is(err, actors.ErrImportConflict):
		return fmt.Errorf("nothing was imported: %w. Empty or delete those, or import into another --group or --data folder", err)
	case errors.Is(err, persistence.ErrFull):
		return fmt.Errorf("%w. Make room for %s and run the same command again, which goes on from here", err, file.Data)
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted: run the same command again, which goes on from here")
	case err != nil:
		return err
	}
	return m.say("%s%s%sImported into the group %s of %s.",
		note(outcome.Undid, "An interrupted import of other data was removed. "), note(outcome.Resumed, "An interrupted import was finished. "),
		note(madeGroup, "The group is new, and has no users yet. "), m.group, file.Data)
}

func (m *dataMigration) undoImport(file *config.Config) error {
	if _, err := os.Stat(file.Data); err != nil {
		return err
	}
	folder, err := transfer.OpenFolder(file, zap.NewNop())
	if err != nil {
		return err
	}
	undone := false
	target, err := folder.Target(m.group)
	if err == nil {
		undone, err = actors.UndoImport(target)
	}
	if err = cmp.Or(err, folder.Close()); err != nil {
		return err
	} else if !undone {
		return fmt.Errorf("the group %s of %s has no interrupted import, and one that has finished cannot be undone", m.group, file.Data)
	}
	return m.say("The interrupted import was removed from the group %s of %s.", m.group, file.Data)
}

// countMessages is a meter for messages.
func countMessages(out io.Writer, verb string) transfer.Progress {
	var shown time.Time
	return func(done, total int64) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			_, _ = fmt.Fprintf(out, "%s: %s of %s messages (%d%%)\n", verb, humanize.Comma(done), humanize.Comma(total), 100*done/total) // the job goes on unwatched
		}
	}
}

func printSurvey(out io.Writer, source *kahadb.Source, survey *transfer.Survey, all bool) error {
	p := newPage(out)
	for _, store := range source.Stores {
		p.line("read %s: %s%s", store.Dir, admin.Count(int64(store.Files), "journal file"), note(store.UsedIndex, ", and the index"))
	}
	if source.Scheduler != nil {
		p.line("read %s: the scheduler's store", source.Scheduler.Dir)
	} else {
		p.line("read no scheduler's store: if ActiveMQ had schedulerSupport, name its folder with --scheduler")
	}
	p.line("")
	printBacklogs(p, survey.Backlogs, all)
	printTotals(p, survey)
	for _, text := range survey.Notes {
		p.line("note: %s", text)
	}
	for _, damage := range survey.Damage {
		p.line("damaged: %s", damage)
	}
	if survey.MoreNotes+survey.MoreDamage > 0 {
		p.line("(and %d more notes, and damage in %d more places)", survey.MoreNotes, survey.MoreDamage)
	}
	return p.flush()
}

func printBacklogs(p *page, backlogs []transfer.Backlog, all bool) {
	const mostListed = 40
	listed := slices.SortedFunc(slices.Values(backlogs), func(a, b transfer.Backlog) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Address, b.Address))
	})
	if !all {
		listed = listed[:min(len(listed), mostListed)]
	}
	p.row("ADDRESS", "MESSAGES", "SIZE")
	for _, b := range listed {
		p.row(b.Address, humanize.Comma(b.Messages), humanize.IBytes(uint64(b.Bytes)))
	}
	if more := len(backlogs) - len(listed); more > 0 {
		p.line("(and %s more; --all lists them)", humanize.Comma(int64(more)))
	}
	p.line("")
}

func printTotals(p *page, survey *transfer.Survey) {
	p.row("IN ALL", "COUNT", "MESSAGES")
	for _, kind := range [...]struct{ name, scheme string }{{"queues", "queue://"}, {"durable subscriptions", "subscription://"}, {"MQTT sessions", "session://"}} {
		var count, messages, dead int64
		for _, b := range survey.Backlogs {
			if strings.HasPrefix(b.Address, kind.scheme) {
				count, messages, dead = count+1, messages+b.Messages, dead+b.DeadLetters
			}
		}
		p.row(kind.name, humanize.Comma(count), humanize.Comma(messages)+note(dead > 0, ", with "+admin.Count(dead, "dead letter")))
	}
	p.row("retained topics", humanize.Comma(survey.RetainedTopics), humanize.Comma(survey.RetainedTopics))
	p.row("schedules", humanize.Comma(survey.Jobs), humanize.Comma(survey.Jobs))
	p.row("prepared XA branches", humanize.Comma(survey.Branches),
		fmt.Sprintf("%s to send, and %s of those above held", humanize.Comma(survey.BranchSends), humanize.Comma(survey.BranchAcks)))
	p.line("")
}
