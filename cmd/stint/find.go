package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/jobs"
)

func init() { register(findCommand) }

func findCommand() *cobra.Command {
	var topic string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "find QUEUE KEY",
		Short: "Print the id of the job with a key",
		Long: `Print the id of the job with an idempotency, unique or debounce key: the one that holds the key now,
else the latest in the history. If there is none, the exit code is 1. --json prints the whole job.`,
		Example: `  stint show "$(stint find reminders trial-42)"
  stint cancel "$(stint find receipts order-42 --topic order.paid)"`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			pool, err := connect(cmd)
			if err != nil {
				return err
			}
			defer pool.Close()
			var job *jobs.Info
			if queue := jobs.NewQueue[json.RawMessage](args[0]); cmd.Flags().Changed("topic") {
				job, err = jobs.NewTopic[json.RawMessage](topic).Find(cmd.Context(), pool, queue, args[1])
			} else {
				job, err = queue.Find(cmd.Context(), pool, args[1])
			}
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, job)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), job.ID)
			return err
		},
	}
	cmd.Flags().StringVar(&topic, "topic", "", "the `name` of the topic that the job was published to")
	jsonFlag(cmd, &asJSON)
	return cmd
}
