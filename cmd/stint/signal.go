package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(signalCommand) }

func signalCommand() *cobra.Command {
	var key string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "signal ID NAME [PAYLOAD]",
		Short: "Send a flow a signal",
		Long: `Send a flow a signal. It is kept until the flow awaits that name. PAYLOAD is JSON, @FILE, or - for standard
input.

The exit code is 1 if the flow has ended or is being undone.`,
		Example: `  stint signal 812 approved '{"by": "finance"}'
  stint signal 812 paid @event.json --key evt_17`,
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := parseID(args[0])
			var payload json.RawMessage
			if err == nil && len(args) == 3 {
				payload, err = readJSONArg(cmd, "the payload", args[2])
			}
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("key") && key == "" {
				return usageErrorf("--key is empty; leave it out for none")
			}
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			duplicate, err := jobs.SignalOnce(cmd.Context(), pool, id, args[1], payload, key)
			switch {
			case err != nil:
			case asJSON:
				err = printJSON(cmd, map[string]any{"id": id, "duplicate": duplicate})
			case duplicate:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "job %d was sent this key before, so nothing was sent\n", id)
			default:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "sent job %d the signal %q\n", id, args[1])
			}
			return err
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "send nothing if the flow was sent this `key` before")
	jsonFlag(cmd, &asJSON)
	return cmd
}
