package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/jsonb"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
)

// A file is sent in chunks of at most about this much, which bounds memory at both ends.
const (
	chunkJobs  = 5000
	chunkBytes = 4 << 20
)

// jobFile enqueues a file in one transaction.
type jobFile struct {
	path             string
	wholeJobs, lines bool
	given            *givenOptions // what the command line says of each job, its queue included

	chunk      []string // jobs that are read, and not yet enqueued
	chunkLines []int
	chunkSize  int
	counts     struct {
		Enqueued   int `json:"enqueued"`
		Duplicates int `json:"duplicates"`
	}
}

func (f *jobFile) enqueue(cmd *cobra.Command, asJSON bool) error {
	ctx := cmd.Context()
	input, name, err := openInput(cmd, f.path)
	if err != nil {
		return err
	}
	defer input.Close()
	pool, err := f.given.connect(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return err
	}
	if err := f.load(ctx, tx, interruptible(ctx, input)); err != nil {
		_ = tx.Rollback(ctx)
		return fmt.Errorf("nothing was enqueued from %s: %w", name, f.addLineNumber(ctx, pool, err))
	}
	if err := tx.Commit(ctx); err != nil {
		return withHint(err, `either all of the file was enqueued or none: "stint status" shows which`)
	}

	if f.counts.Enqueued+f.counts.Duplicates == 0 {
		cmd.PrintErrf("warning: %s holds no jobs\n", escapeControls(name))
	}
	if asJSON {
		return printJSON(cmd, f.counts)
	}
	summary := "enqueued " + wording.Plural(f.counts.Enqueued, "job")
	if f.counts.Duplicates > 0 {
		summary += fmt.Sprintf("; %d more had the key of an earlier job", f.counts.Duplicates)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
	return err
}

// interruptible returns a reader that fails when ctx ends, even in the middle of a read.
func interruptible(ctx context.Context, input io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, input)
		w.CloseWithError(err)
	}()
	return r
}

func (f *jobFile) load(ctx context.Context, tx pgx.Tx, input io.Reader) error {
	err := readRecords(input, f.lines, func(line int, record []byte) error {
		job, err := f.job(record)
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		f.chunk, f.chunkLines, f.chunkSize = append(f.chunk, job), append(f.chunkLines, line), f.chunkSize+len(job)
		if len(f.chunk) < chunkJobs && f.chunkSize < chunkBytes {
			return nil
		}
		return f.flush(ctx, tx)
	})
	if err != nil {
		return err
	}
	return f.flush(ctx, tx)
}

// job returns a record as an element for stint.enqueue_many, which checks a whole job's fields.
func (f *jobFile) job(record []byte) (string, error) {
	if !f.wholeJobs {
		return jobWithPayload(f.given.fields, record)
	}
	if _, err := jsonb.Encode(json.RawMessage(record), 2*jsonb.MaxPayload); err != nil {
		return "", err
	}
	var own map[string]json.RawMessage
	if err := json.Unmarshal(record, &own); err != nil || own == nil {
		return "", errors.New(`with --jobs, each job is an object such as {"queue": "charges", "payload": {}}`)
	}
	job := map[string]any{}
	for name, value := range own {
		if string(value) != "null" || name == "payload" {
			job[name] = value
		}
	}
	var queue string
	named := f.given.fields["queue"]
	if json.Unmarshal(own["queue"], &queue) == nil && queue != "" && named != nil && named != queue {
		return "", fmt.Errorf("the job is for queue %q, not %q; leave QUEUE out to keep each job's own", clip(queue, 64), named)
	}
	f.given.fillIn(job)
	if job["queue"] == nil {
		job["queue"] = named
	}
	if job["queue"] == nil {
		return "", errors.New(`the job has no "queue"; give it one, or name QUEUE on the command line`)
	}
	text, err := json.Marshal(job)
	return string(text), err
}

func (f *jobFile) flush(ctx context.Context, tx pgx.Tx) error {
	rows, err := sendChunk(ctx, tx, f.chunk)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Duplicate {
			f.counts.Duplicates++
		} else {
			f.counts.Enqueued++
		}
	}
	f.chunk, f.chunkLines, f.chunkSize = f.chunk[:0], f.chunkLines[:0], 0
	return nil
}

func sendChunk(ctx context.Context, tx pgx.Tx, chunk []string) ([]db.EnqueueRowsRow, error) {
	rows, err := db.New(tx).EnqueueRows(ctx, "["+strings.Join(chunk, ",")+"]")
	return rows, store.Err(err)
}

// addLineNumber says which line the database refused. Postgres does not say which job held
// JSON that it cannot store, so this bisects the chunk, in transactions that it rolls back.
func (f *jobFile) addLineNumber(ctx context.Context, pool *pgxpool.Pool, err error) error {
	if !errors.Is(err, store.ErrInvalid) {
		return err
	}
	try := func(chunk []string) error {
		tx, err := pool.Begin(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx)
		_, err = sendChunk(ctx, tx, chunk)
		return err
	}
	bad := sort.Search(len(f.chunk), func(i int) bool { return errors.Is(try(f.chunk[:i+1]), store.ErrInvalid) })
	if bad == len(f.chunk) {
		return err
	}
	refusal, ok := errors.AsType[*store.Refusal](try(f.chunk[bad : bad+1]))
	if !ok {
		return err
	}
	refusal.Message = fmt.Sprintf("line %d: %s", f.chunkLines[bad], strings.TrimPrefix(refusal.Message, "job 1: "))
	return refusal
}
