package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(repairCommand) }

func repairCommand() *cobra.Command {
	var note string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "repair ID STEP RESULT",
		Short: "Replace the result of a flow's step",
		Long: `Replace the result of a step of a flow that is not running, as when it no longer fits the code. RESULT is JSON,
@FILE, or - for standard input. The audit log keeps the old one.

A flow that is a dead letter then needs "stint replay".`,
		Example: `  stint repair 812 charge '{"receipt": "ch_17"}' --note "it was a bare string"`,
		Args:    cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := parseID(args[0])
			if err != nil {
				return err
			}
			result, err := readJSONArg(cmd, "the result", args[2])
			if err != nil {
				return err
			}
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			if err := jobs.RepairStep(cmd.Context(), pool, id, args[1], result, jobs.Note(note)); err != nil {
				return withHint(err, `"stint show %d" lists its steps`, id)
			}
			if asJSON {
				return printJSON(cmd, map[string]any{"id": id, "step": args[1]})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "repaired step %q of job %d\n", args[1], id)
			return err
		},
	}
	noteFlag(cmd, &note)
	jsonFlag(cmd, &asJSON)
	return cmd
}
