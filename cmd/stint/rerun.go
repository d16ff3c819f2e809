package main

import (
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(rerunCommand) }

func rerunCommand() *cobra.Command {
	var force bool
	b := &bulkCommand{action: jobs.BulkRerun, past: "requeued"}
	b.options = func(*cobra.Command, *pgxpool.Pool) ([]jobs.ActionOption, error) { return actionOptions("", force), nil }
	cmd := b.attach(&cobra.Command{
		Use:   "rerun",
		Short: "Make a new job from each finished one",
		Long: `Make a new job from each finished one that the filter selects. It has the same payload and options and a
new outbound key, but no expiry, no blockers, and no key except the ordering key. A job is rerun once:
to run it a third time, rerun the newer job. For dead letters there is "stint replay".`,
		Example: `  stint rerun --queue invoices --state succeeded --since 2026-03-14 --dry-run
  stint rerun --queue invoices --state succeeded --since 2026-03-14 --rate 100`,
		Args: cobra.NoArgs,
	})
	cmd.Flags().BoolVar(&force, "force", false, "also take jobs that may repeat an outside effect, and flows with their children")
	return cmd
}
