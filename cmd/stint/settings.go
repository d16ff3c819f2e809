package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(settingsCommand) }

func settingsCommand() *cobra.Command {
	var changes jobs.GlobalChanges
	var keepAudit time.Duration
	var note string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show or change the settings that belong to no one queue",
		Long:  `Change the settings named, if any, and show them all. For a queue's settings, see "stint queue set".`,
		Example: `  stint settings
  stint settings --keep-audit 365d
  stint settings --reset keep-audit`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("keep-audit") {
				changes.KeepAudit = &keepAudit
			}
			for i, name := range changes.Reset {
				changes.Reset[i] = strings.ReplaceAll(strings.TrimSpace(name), "-", "_")
			}
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			// A reader may look.
			if changes.KeepAudit != nil || len(changes.Reset) > 0 {
				if err := jobs.ConfigureGlobal(cmd.Context(), pool, changes, jobs.Note(note)); errors.Is(err, jobs.ErrInvalid) {
					return usageError{err}
				} else if err != nil {
					return err
				}
			}
			settings, err := jobs.GetGlobalSettings(cmd.Context(), pool)
			if err != nil {
				return err
			}
			kept := "for good"
			if settings.KeepAudit != nil {
				kept = "for " + formatDuration(*settings.KeepAudit)
			}
			return printOutcome(cmd, asJSON, "keep-audit: the audit log is kept "+kept, settings)
		},
	}
	durationFlag(cmd, &keepAudit, "keep-audit", "how long an entry of the audit log is kept (default for good)")
	cmd.Flags().StringSliceVar(&changes.Reset, "reset", nil, "put these `settings` back to their defaults")
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}
