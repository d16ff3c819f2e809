package main

import (
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

func init() { register(deadCommand) }

// deadRows is how many rows a table has unless --limit says otherwise.
const deadRows = 100

func deadCommand() *cobra.Command {
	var filter jobs.DeadFilter
	var summary, asJSON bool
	var format string
	cmd := &cobra.Command{
		Use:   "dead",
		Short: "List, group or export dead letters",
		Long: `List dead letters by id, or group them by cause. It changes nothing, and reader access will do.

--format csv is safe to open in a spreadsheet. --format jsonl prints jobs that
"stint enqueue --jobs --file" loads into another database, to rehearse a replay.`,
		Example: `  stint dead --summary
  stint dead --queue charges --error timeout --since 2h
  stint dead --queue charges --format jsonl > charges.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				format = "json"
			}
			filtered, err := checkDeadFilter(cmd, filter)
			switch {
			case err != nil:
				return err
			case !slices.Contains([]string{"table", "json", "csv", "jsonl"}, format):
				return usageErrorf("%q is not a format: use table, json, csv or jsonl", format)
			case summary && format == "jsonl":
				return usageErrorf("--format jsonl prints jobs, which a summary is not: use table, json or csv")
			}
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()

			list := deadListing{cmd: cmd, conn: pool, filter: filter, format: format}
			if format == "table" && !cmd.Flags().Changed("limit") {
				list.filter.Limit, list.cut = deadRows+1, true // one more shows that there are more
			}
			if summary {
				err = list.causes()
			} else {
				err = list.letters()
			}
			if err == nil && list.found == 0 {
				sayNoMatch(cmd, filtered)
			} else if err == nil && list.cut && list.found > deadRows {
				cmd.PrintErrf("these are the first %d; --limit 0 prints all\n", deadRows)
			}
			return err
		},
	}
	deadFilterFlags(cmd, &filter)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().IntVar(&filter.Limit, "limit", 0, "the most `rows`, or 0 for all (default 100 in a table, else all)")
	cmd.Flags().BoolVar(&summary, "summary", false, "group by cause: errors that differ only in ids fall together")
	cmd.Flags().StringVar(&format, "format", "table", "the `format`: table, json, csv or jsonl")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

// deadListing is one run of "stint dead".
type deadListing struct {
	cmd    *cobra.Command
	conn   jobs.DB
	filter jobs.DeadFilter
	format string
	cut    bool // print only deadRows of what is found
	found  int
}

func (l *deadListing) letters() error {
	write := map[string]func(io.Writer, deadStream) error{
		"table": writeDeadTable, "json": writeDeadJSON, "csv": writeDeadCSV, "jsonl": writeDeadJobs,
	}[l.format]
	return write(l.cmd.OutOrStdout(), func(each func(*jobs.Info) error) error {
		for letter, err := range jobs.DeadLetters(l.cmd.Context(), l.conn, l.filter) {
			if l.found++; err != nil || l.cut && l.found > deadRows {
				return err
			}
			if err := each(letter); err != nil {
				return err
			}
		}
		return nil
	})
}

// deadStream calls each for every dead letter in turn, and returns the first error.
type deadStream func(each func(*jobs.Info) error) error

func writeDeadTable(out io.Writer, letters deadStream) error {
	t := newTable(out, "ID", "QUEUE", "REASON", "ATTEMPTS", "DIED", "LAST ERROR")
	rows, now := 0, time.Now()
	err := letters(func(d *jobs.Info) error {
		t.row(d.ID, d.Queue, d.Reason, d.Attempts, wording.Ago(d.FinishedAt, now), clip(d.LastError, 80))
		// Aligning columns buffers the rows, so flush now and then to bound memory.
		if rows++; rows%10_000 == 0 {
			return t.flush()
		}
		return nil
	})
	if err != nil || rows == 0 {
		return err
	}
	return t.flush()
}

func (l *deadListing) causes() error {
	causes, err := jobs.DeadCauses(l.cmd.Context(), l.conn, l.filter)
	if err != nil {
		return err
	}
	if l.found = len(causes); l.cut {
		causes = causes[:min(len(causes), deadRows)]
	}
	switch {
	case l.format == "json":
		return printJSON(l.cmd, causes)
	case l.format == "csv":
		out := newSheet(l.cmd.OutOrStdout(), "count", "queue", "reason", "oldest", "newest", "example_id", "cause")
		for _, c := range causes {
			_ = out.row(c.Count, c.Queue, string(c.Reason), timestamp(c.Oldest), timestamp(c.Newest), c.ExampleID, c.Cause)
		}
		return out.flush()
	case len(causes) == 0:
		return nil
	}
	t, now := newTable(l.cmd.OutOrStdout(), "COUNT", "QUEUE", "REASON", "FIRST", "LAST", "EXAMPLE", "CAUSE"), time.Now()
	for _, c := range causes {
		t.row(c.Count, c.Queue, c.Reason, wording.Ago(c.Oldest, now), wording.Ago(c.Newest, now), c.ExampleID, c.Cause)
	}
	return t.flush()
}
