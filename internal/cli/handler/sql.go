package handler

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/engine/execute"
	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/worker"
)

// The SQLSTATEs by which a statement says that trying again cannot help, and that the job no longer matters.
const (
	statePermanent = "ST422"
	stateDiscard   = "ST204"
)

// SQL runs a statement in the transaction that acknowledges the job.
type SQL struct {
	Statement Statement
	// Batch is the most jobs that one run is given, in arrays. Zero means one job, and no arrays.
	Batch   int
	Secrets *secret.Set
}

// Handler returns the handler for queue.
func (s *SQL) Handler(queue string, options ...worker.Option) worker.Handler {
	q := jobs.NewQueue[json.RawMessage](queue)
	if s.Batch > 0 {
		return worker.TransactionalBatch(q, s.Batch, s.runBatch, options...)
	}
	return worker.Transactional(q, s.runOne, options...)
}

// Check has the database parse the statement, without running it, so that a misspelled name costs
// no job its attempts.
func (s *SQL) Check(ctx context.Context, pool *pgxpool.Pool) error {
	fields, err := s.Statement.describe(ctx, pool)
	for _, field := range fields {
		if field.DataTypeOID == pgtype.RecordOID || field.DataTypeOID == pgtype.RecordArrayOID {
			return errors.New("it returns a record with no names, which cannot be a result; write SELECT * FROM f($1), or wrap the value in to_jsonb()")
		}
	}
	return s.Secrets.HideIn(err)
}

func (s *SQL) runOne(ctx context.Context, tx pgx.Tx, j *job) error {
	result, err := s.run(ctx, tx, func(p parameter) string { return string(p.appendTo(nil, j)) })
	if result != nil {
		j.SetResult(result)
	}
	return err
}

func (s *SQL) runBatch(ctx context.Context, tx pgx.Tx, batch []*job) error {
	result, err := s.run(ctx, tx, func(p parameter) string {
		array := []byte{'['}
		for _, j := range batch {
			array = append(p.appendTo(array, j), ',')
		}
		array[len(array)-1] = ']'
		return string(array)
	})
	var results []json.RawMessage
	if json.Unmarshal(result, &results) == nil && len(results) == len(batch) {
		for i, j := range batch {
			j.SetResult(results[i])
		}
	}
	return err
}

func (s *SQL) run(ctx context.Context, tx pgx.Tx, argument func(parameter) string) (json.RawMessage, error) {
	args := s.Statement.arguments(argument)
	if only, ok := tx.(execute.OneShot); ok && s.Statement.rowless {
		return nil, s.explain(only.ExecOnly(ctx, execute.Statement{SQL: s.Statement.text, Args: args}))
	}
	// Unlike Query, QueryRow shares its round trip with BEGIN.
	var row firstRow
	err := tx.QueryRow(ctx, s.Statement.text, args...).Scan(&row)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err == nil {
		return row.toJSON(ctx)
	}
	return nil, s.explain(err)
}

// explain says what the statement's error, if any, means for its job.
func (s *SQL) explain(err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch err = secret.Quoting("SQLSTATE "+pgErr.Code, err); pgErr.Code {
		case statePermanent:
			err = worker.Permanent(err)
		case stateDiscard:
			err = worker.Discard(err)
		}
	}
	return s.Secrets.HideIn(err)
}

func (p parameter) appendTo(text []byte, j *job) []byte {
	if p == payloadParameter {
		return append(text, j.Payload...)
	}
	// It cannot fail: Metadata is JSON from the database.
	fields, _ := json.Marshal(struct {
		ID             int64           `json:"id"`
		Queue          string          `json:"queue"`
		Attempt        int             `json:"attempt"`
		MaxAttempts    int             `json:"max_attempts"`
		CreatedAt      time.Time       `json:"created_at"`
		CorrelationID  string          `json:"correlation_id"`
		IdempotencyKey string          `json:"idempotency_key,omitempty"`
		OrderingKey    string          `json:"ordering_key,omitempty"`
		Tenant         string          `json:"tenant,omitempty"`
		Metadata       json.RawMessage `json:"metadata,omitempty"`
		Tick           string          `json:"tick,omitempty"`
	}{j.ID, j.Queue, j.Attempt, j.MaxAttempts, j.CreatedAt.UTC(), j.CorrelationID, j.IdempotencyKey, j.OrderingKey, j.Tenant, j.Metadata, tickOf(j)})
	return append(text, fields...)
}
