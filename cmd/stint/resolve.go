package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/effect"
	"github.com/stintq/stint/jobs"
)

func init() { register(resolveCommand) }

func resolveCommand() *cobra.Command {
	r := &recovery{
		verb: "resolve", past: "resolved", act: (*jobs.Scope).Resolve,
		effect: effect.Resolve,
		force:  true, // those that may have had their effect are what it is for
	}
	cmd := &cobra.Command{
		Use:   "resolve [ID...]",
		Short: "Finish dead letters that did happen",
		Long: `Finish dead letters as succeeded, without running them.

It is for a job whose effect you have found to have happened, such as a payout that is
outcome_unknown here and paid at the bank. Its idempotency key goes on deduplicating, and an
on_dead follow-up that has not started is cancelled.`,
		Example: `  stint resolve 812 --result '{"payout": "po_17"}' --note "paid, says the bank"
  stint resolve --queue payouts --reason unrecorded`,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := jsonForOneJob(cmd, "result", args)
			if err != nil {
				return err
			}
			if result != nil {
				r.actOnOne = func(ctx context.Context, conn jobs.DB, id int64, opts ...jobs.ActionOption) error {
					return jobs.Resolve(ctx, conn, id, result, opts...)
				}
			}
			return r.run(cmd, args)
		},
	}
	r.addFlags(cmd)
	cmd.Flags().String("result", "", "store this `JSON`, @FILE or - as one job's result (default what its handler reported)")
	return cmd
}
