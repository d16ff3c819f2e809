package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/jobs"
)

func init() { register(settingsCommand) }

func settingsCommand() *cobra.Command {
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
	}
	readFlags := settingFlags(cmd, catalog.GlobalSettings)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		pool, err := connect(cmd)
		if err != nil {
			return err
		}
		defer pool.Close()
		// Only a change needs more than reader access.
		var changes jobs.GlobalChanges
		if reset, given := readFlags(&changes); given {
			changes.Reset = reset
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
	}
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}
