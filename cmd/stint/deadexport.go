package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"

	"github.com/stintq/stint/jobs"
)

// writeDeadJSON prints one array, with a dead letter on each line. After an error it leaves the
// array open, so that no reader takes a part for the whole.
func writeDeadJSON(w io.Writer, letters deadStream) error {
	out := bufio.NewWriter(w)
	before, end := "[\n", "[]\n"
	err := letters(func(d *jobs.Info) error {
		line, err := jsonLine(d)
		if err == nil {
			_, err = out.WriteString(before + line)
		}
		before, end = ",\n", "\n]\n"
		return err
	})
	if err == nil {
		_, err = out.WriteString(end)
	}
	return cmp.Or(err, out.Flush())
}

// exportedJob is an element of the argument of stint.enqueue_many. It has no debounce key, which
// would fold jobs together that a replay runs one by one.
type exportedJob struct {
	Queue          string          `json:"queue"`
	Payload        json.RawMessage `json:"payload"`
	IdempotencyKey string          `json:"idempotency_key,omitzero"`
	Priority       int             `json:"priority,omitzero"`
	MaxAttempts    int             `json:"max_attempts,omitzero"`
	CorrelationID  string          `json:"correlation_id"`
	Metadata       json.RawMessage `json:"metadata,omitzero"`
	OrderingKey    string          `json:"ordering_key,omitzero"`
	Tenant         string          `json:"tenant,omitzero"`
}

func writeDeadJobs(w io.Writer, letters deadStream) error {
	out := bufio.NewWriter(w)
	err := letters(func(d *jobs.Info) error {
		line, err := jsonLine(exportedJob{
			Queue: d.Queue, Payload: d.Payload, IdempotencyKey: d.IdempotencyKey, Priority: d.Priority, MaxAttempts: d.MaxAttempts,
			CorrelationID: d.CorrelationID, Metadata: d.Metadata, OrderingKey: d.OrderingKey, Tenant: d.Tenant,
		})
		if err == nil {
			_, err = out.WriteString(line + "\n")
		}
		return err
	})
	return cmp.Or(err, out.Flush())
}

func writeDeadCSV(w io.Writer, letters deadStream) error {
	out := newSheet(w, "id", "queue", "reason", "attempts", "crashes", "possible_duplicate", "created_at", "died_at",
		"worker", "idempotency_key", "correlation_id", "ordering_key", "tenant", "last_error", "payload")
	err := letters(func(d *jobs.Info) error {
		payload, err := jsonLine(d.Payload)
		if err != nil {
			return err
		}
		return out.row(d.ID, d.Queue, string(d.Reason), d.Attempts, d.Crashes, d.PossibleDuplicate, timestamp(d.CreatedAt), timestamp(d.FinishedAt),
			d.Worker, d.IdempotencyKey, d.CorrelationID, d.OrderingKey, d.Tenant, d.LastError, payload)
	})
	return cmp.Or(err, out.flush())
}
