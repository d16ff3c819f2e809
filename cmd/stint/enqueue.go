package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

func init() { register(enqueueCommand) }

func enqueueCommand() *cobra.Command {
	var file jobFile
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "enqueue QUEUE [JSON | -]",
		Short: "Enqueue a job, or a file of jobs",
		Long: `Enqueue one job with the payload JSON, which is {} if it is left out, or with the one value in @FILE.

With --file, or - for standard input, enqueue a job for each payload of a JSON Lines file or a JSON
array. A file of any length is one transaction: if a line is bad, nothing is enqueued.

With --jobs as well, the file holds whole jobs, as stint.enqueue_many takes them: objects with
queue, payload and any option, named as its flag is, such as max_attempts for --max-attempts.
QUEUE is then optional; it and the flags fill in what a job leaves out.`,
		Example: `  stint enqueue charges '{"order_id": 42}' --idempotency-key order-42
  stint enqueue reminders --delay 7d --file reminders.jsonl
  stint enqueue --jobs --file export.jsonl`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := file.takeArgs(cmd, args)
			if err != nil {
				return err
			}
			if file.given, err = readJobOptions(cmd); err != nil {
				return err
			}
			if len(args) > 0 {
				if err := store.CheckQueue(args[0]); err != nil {
					return usageError{err}
				}
				if json.Valid([]byte(args[0])) && args[0][0] == '{' {
					return usageErrorf("the queue's name comes before the payload")
				}
				file.given.fields["queue"] = args[0]
			}
			if file.path != "" {
				return file.enqueue(cmd, asJSON)
			}
			return enqueueOne(cmd, file.given, append(args, "{}")[1], asJSON)
		},
	}
	jobOptionFlags(cmd)
	cmd.Flags().StringVarP(&file.path, "file", "f", "", "read payloads from this `file`; - is standard input")
	cmd.Flags().BoolVar(&file.wholeJobs, "jobs", false, "the file holds whole jobs, not payloads")
	cmd.Flags().BoolVar(&file.lines, "lines", false, "the file is JSON Lines, though its first line is an array")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// takeArgs checks the arguments against the flags, and returns them without any "-".
func (f *jobFile) takeArgs(cmd *cobra.Command, args []string) ([]string, error) {
	if last := len(args) - 1; last >= 0 && args[last] == "-" && f.path == "" {
		f.path, args = "-", args[:last]
	}
	isGivenKey := func(o jobOption) bool { return o.group == keyGroup && cmd.Flags().Changed(o.flag()) }
	switch {
	case f.path == "" && cmd.Flags().Changed("file"):
		return nil, usageErrorf("--file is empty")
	case f.path == "" && (f.wholeJobs || f.lines):
		return nil, usageErrorf("--jobs and --lines need --file")
	case len(args) == 0 && !f.wholeJobs:
		return nil, usageErrorf("name the queue")
	case f.path == "-" && cmd.Flag("metadata").Value.String() == "-":
		return nil, errStdinTwice
	case f.path != "" && len(args) == 2:
		return nil, usageErrorf("give a payload or a file, not both")
	case f.path != "" && slices.ContainsFunc(jobOptions, isGivenKey):
		return nil, withHint(usageErrorf("one key for a whole file would make it one job"),
			`with --jobs, each line has its own: {"payload": {"order_id": 42}, "idempotency_key": "order-42"}`)
	}
	return args, nil
}

func enqueueOne(cmd *cobra.Command, given *givenOptions, arg string, asJSON bool) error {
	payload, err := readJSONArg(cmd, "the payload", arg)
	if err != nil {
		return err
	}
	pool, err := given.connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	job, err := jobWithPayload(given.fields, payload)
	if err != nil {
		return err
	}
	rows, err := db.New(pool).EnqueueRows(cmd.Context(), "["+job+"]")
	if err != nil {
		return store.Err(err)
	}

	ref, out := jobs.Ref{ID: rows[0].ID, Duplicate: rows[0].Duplicate, State: jobs.State(rows[0].State)}, cmd.OutOrStdout()
	switch {
	case asJSON:
		return printJSON(cmd, ref)
	case !ref.Duplicate:
		_, err = fmt.Fprintf(out, "enqueued job %d (%s)\n", ref.ID, ref.State)
	case given.fields["debounce_key"] != nil:
		_, err = fmt.Fprintf(out, "replaced the payload of job %d (%s), which has this debounce key\n", ref.ID, ref.State)
	default:
		_, err = fmt.Fprintf(out, "enqueued nothing: job %d (%s) has this key\n", ref.ID, ref.State)
	}
	return err
}

// jobWithPayload returns an element for stint.enqueue_many.
func jobWithPayload(fields map[string]any, payload json.RawMessage) (string, error) {
	if _, err := jsonb.Encode(payload, jsonb.MaxPayload); err != nil {
		return "", fmt.Errorf("payload: %w", err)
	}
	job := maps.Clone(fields)
	job["payload"] = payload
	text, err := json.Marshal(job)
	return string(text), err
}
