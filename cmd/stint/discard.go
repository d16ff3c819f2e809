package main

import (
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/internal/effect"
	"github.com/stintq/stint/jobs"
)

func init() { register(discardCommand) }

func discardCommand() *cobra.Command {
	r := &recovery{
		verb: "discard", past: "discarded", act: (*jobs.Scope).Discard,
		effect: effect.Discard,
	}
	cmd := &cobra.Command{
		Use:   "discard [ID...]",
		Short: "Give up on dead letters",
		Long: `Give up on dead letters. It fixes the scope, shows it and asks.

A discarded job is kept as long as any finished one. Its idempotency key is freed, unless the job
may have had its effect.`,
		Example: `  stint discard 812
  stint discard --queue newsletters --until 30d --note "too old to send"`,
		RunE: r.run,
	}
	r.addFlags(cmd)
	cmd.Flags().BoolVar(&r.force, "force", false, "also take "+english.WordSeries(catalog.InDoubtReasons(), "and")+", which may have had their effect")
	return cmd
}
