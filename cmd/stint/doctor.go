package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/inspect"
)

func init() { register(doctorCommand) }

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what needs attention, and say what to do about it",
		Long: `Examine the queues, the workers and the server, and print each finding with its evidence and
the next step. It changes nothing, and "reader" access is enough.

The exit code is 1 if there is a finding.`,
		Example: `  stint doctor
  stint doctor --json | jq -r '.[].check'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pool, err := dial(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			diagnosis, err := inspect.Doctor(cmd.Context(), pool)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd, diagnosis.Findings)
			} else {
				err = printFindings(cmd.OutOrStdout(), diagnosis.Findings)
			}
			switch count := len(diagnosis.Findings); {
			case err != nil || count == 0:
				return err
			case count == 1:
				return fmt.Errorf("%d finding needs attention", count)
			default:
				return fmt.Errorf("%d findings need attention", count)
			}
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printFindings(out io.Writer, findings []inspect.Finding) error {
	var text strings.Builder
	if len(findings) == 0 {
		text.WriteString("no findings: the queues, the workers and the server look well\n")
	}
	for _, f := range findings {
		title := f.Summary
		if f.Owner != "" {
			title = fmt.Sprintf("%s (owner %s): %s", f.Queue, f.Owner, title)
		} else if f.Queue != "" {
			title = f.Queue + ": " + title
		}
		fmt.Fprintf(&text, "%s [%s]\n  evidence  %s\n  next      %s\n  runbook   %s\n\n", escapeControls(title), f.Check, escapeControls(f.Evidence), escapeControls(f.NextStep), f.Runbook)
	}
	_, err := io.WriteString(out, text.String())
	return err
}
