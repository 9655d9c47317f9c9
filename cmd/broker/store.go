package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"actormq/actors"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/datadir"
)

func init() { commands = append(commands, storeCommand) }

func storeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "store", Short: "Check or repair the data folder of a stopped broker"}
	cmd.AddCommand(
		onDataFolder(&cobra.Command{
			Use:   "verify",
			Short: "Read every record, and say what is damaged",
			Long:  "Read every record of a stopped broker, and say what is damaged. It changes nothing, and fails if it finds damage.",
			Args:  cobra.NoArgs,
		}, verifyStore),
		onDataFolder(&cobra.Command{
			Use:   "repair",
			Short: "Build a new store from all that is intact",
			Long: "Build a new store from all that is intact, and say what was lost. The damaged store is kept,\n" +
				"so the disk needs room for a second copy of the live data. A store without damage is left as it is.",
			Args: cobra.NoArgs,
		}, repairStore),
	)
	return cmd
}

// onDataFolder completes a command that finds the data folder as `serve` does.
func onDataFolder(cmd *cobra.Command, run func(cmd *cobra.Command, dir string) error) *cobra.Command {
	cmd.Flags().String("data", "./data", "the data `folder`")
	cmd.Flags().String("config", "", "the YAML configuration `file` that names the data folder")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := config.DataFolder(cmd.Flags(), os.Getenv)
		if err != nil {
			return err
		}
		return run(cmd, dir)
	}
	return cmd
}

func verifyStore(cmd *cobra.Command, dir string) error {
	report, err := datadir.Verify(dir, newMeter(cmd, "verifying").show)
	if err != nil {
		return err
	}
	if err := printReport(cmd, report, nil); err != nil || len(report.Findings) == 0 {
		return err
	}
	if report.InCluster {
		return errors.New("the store is damaged: start this node with an empty folder, and it copies everything from the others. " +
			"If they are lost too, `broker cluster detach --salvage` saves all that is intact")
	}
	return errors.New("the store is damaged: `broker store repair` saves all that is intact")
}

func repairStore(cmd *cobra.Command, dir string) error {
	return rebuildStore(cmd, dir, datadir.Repair)
}

func rebuildStore(cmd *cobra.Command, dir string, rebuild func(string, datadir.Mend, datadir.Progress) (datadir.Report, error)) error {
	var notes []mendNote
	mend := func(saved persistence.Store, groups []persistence.GroupID) error {
		for _, group := range slices.Compact(append([]persistence.GroupID{persistence.System}, groups...)) {
			lines, err := mendGroup(saved, group, groups)
			if err != nil {
				return err
			}
			for _, line := range lines {
				notes = append(notes, mendNote{group, line})
			}
		}
		return nil
	}
	report, err := rebuild(dir, mend, newMeter(cmd, "repairing").show)
	if err != nil {
		return err
	}
	return printReport(cmd, report, notes)
}

func mendGroup(saved persistence.Store, group persistence.GroupID, all []persistence.GroupID) (notes []string, err error) {
	h, err := saved.Open(group)
	if err != nil {
		return nil, err
	}
	var batch persistence.Batch
	if group == persistence.System {
		batch, notes, err = directory.Adopt(h, all)
	} else {
		batch, notes, err = actors.Recount(h, time.Now())
	}
	h.Submit(batch, nil)
	return notes, err
}

func describeRecords(s datadir.Summary) string {
	return fmt.Sprintf("%s records (%s)", humanize.Comma(s.Records), humanize.IBytes(uint64(s.Bytes)))
}

// meter shows how far a long job has come, on standard error: at its start, and then each second.
type meter struct {
	out       io.Writer
	verb      string
	shown     time.Time
	doneBytes int64
	// totalBytes is 0 if it is not known.
	totalBytes int64
}

func newMeter(cmd *cobra.Command, verb string) *meter {
	return &meter{out: cmd.ErrOrStderr(), verb: verb}
}

func (m *meter) show(doneBytes, totalBytes int64) {
	if time.Since(m.shown) < time.Second {
		return
	}
	m.shown = time.Now()
	line := m.verb + ": " + humanize.IBytes(uint64(doneBytes))
	if totalBytes > 0 {
		totalBytes = max(totalBytes, doneBytes) // it is an estimate
		line += fmt.Sprintf(" of about %s (%d%%)", humanize.IBytes(uint64(totalBytes)), 100*doneBytes/totalBytes)
	}
	_, _ = fmt.Fprintln(m.out, line) // the job goes on unwatched
}

// Write counts bytes that pass by.
func (m *meter) Write(b []byte) (int, error) {
	m.doneBytes += int64(len(b))
	m.show(m.doneBytes, m.totalBytes)
	return len(b), nil
}
