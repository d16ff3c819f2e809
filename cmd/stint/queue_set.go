package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/catalog"
	"github.com/stintq/stint/jobs"
)

func queueSetCommand() *cobra.Command {
	var note string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "set QUEUE",
		Short: "Change a queue's settings",
		Long:  "Change the settings named, all or none. Running workers follow at once. --reset lifts a limit.",
		Example: `  stint queue set charges --max-running 5 --rate 20 --owner payments
  stint queue set charges --keep-finished 7d --reset rate,max-running`,
		Args: cobra.ExactArgs(1),
	}
	readFlags := settingFlags(cmd, catalog.QueueSettings)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var changes jobs.Changes
		reset, given := readFlags(&changes)
		if changes.Reset = reset; !given {
			return usageErrorf("name a setting to change, such as --max-running 5")
		}
		return configureQueue(cmd, args[0], changes, note, asJSON, func(now jobs.Settings) string {
			return fmt.Sprintf("queue %q now has %s", args[0], cmp.Or(settingsText(catalog.QueueSettings, now), "the default settings"))
		})
	}
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}

// configureQueue makes changes, and prints the settings that result: as JSON, or as describe has them.
func configureQueue(cmd *cobra.Command, name string, changes jobs.Changes, note string, asJSON bool, describe func(jobs.Settings) string) error {
	pool, err := connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	warnIfNew(cmd, pool, name)
	if err := jobs.Configure(cmd.Context(), pool, name, changes, jobs.Note(note)); errors.Is(err, jobs.ErrInvalid) {
		return withHint(usageError{err}, "%s", strings.Replace(hintFor(cmd, usageError{err}), "null to reset it", "name it after --reset", 1))
	} else if err != nil {
		return err
	}
	settings, err := jobs.GetSettings(cmd.Context(), pool, name)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd, settings)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), escapeControls(describe(settings)))
	return err
}

// settingsText lists the settings that are not the default, spelled as their flags are.
func settingsText(table []catalog.Setting, settings any) string {
	var words []string
	for _, s := range table {
		value, name := s.Get(settings), s.Flag()
		if value == s.Default {
			continue
		}
		switch value := value.(type) {
		case bool:
			words = append(words, name)
		case time.Duration:
			words = append(words, name+"="+formatDuration(value))
		default:
			words = append(words, fmt.Sprintf("%s=%v", name, value))
		}
	}
	return strings.Join(words, " ")
}
