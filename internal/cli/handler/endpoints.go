package handler

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/secret"
	"github.com/stintq/stint/outbound"
	"github.com/stintq/stint/worker"
)

// Endpoints posts each payload to a customer's URL, which a statement looks up together with its secret.
// So neither is stored in the job, and each attempt has the latest. HTTP's URL and SigningSecrets are not used.
type Endpoints struct {
	HTTP
	Lookup Statement
	Allow  []netip.Prefix

	pool *pgxpool.Pool
}

// Check is as [SQL.Check]. It must precede the first job, since it also gives the handler its pool.
func (e *Endpoints) Check(ctx context.Context, pool *pgxpool.Pool) error {
	e.pool = pool
	fields, err := e.Lookup.describe(ctx, pool)
	if err == nil && (len(fields) < 1 || len(fields) > 2) {
		err = fmt.Errorf("it returns %d columns; select the URL, and then the secret if there is one", len(fields))
	}
	return e.Secrets.HideIn(err)
}

// Handler returns the handler for queue.
func (e *Endpoints) Handler(queue string, options ...worker.Option) worker.Handler {
	client := &outbound.Webhooks{Allow: e.Allow, Timeout: math.MaxInt64} // The handler's own timeout rules.
	e.setStatuses(&client.Client)
	return outside(queue, e.Guarantee, func(ctx context.Context, j *job, _ string) error {
		to, err := e.find(ctx, j)
		if err != nil {
			return e.Secrets.HideIn(err)
		}
		secrets := e.Secrets.With("[endpoint]", append([]string{to.URL}, to.Secrets...)...)
		target, err := url.Parse(to.URL)
		if err != nil {
			return worker.Permanent(worker.NotSent(errors.New("the endpoint's URL is not valid")))
		}
		request := e.request(j, target, false)
		if err := outbound.Sign(request.Header, j.OutboundKey, j.Payload, to.Secrets...); err != nil {
			return worker.Permanent(worker.NotSent(fmt.Errorf("the endpoint's secret: %w", err)))
		}
		return secrets.HideIn(post(j, client.Do, request.WithContext(ctx), secrets))
	}, slices.Insert(options, 0, worker.Timeout(outbound.WebhookTimeout)))
}

func (e *Endpoints) find(ctx context.Context, j *job) (outbound.Endpoint, error) {
	rows, _ := e.pool.Query(ctx, e.Lookup.text, e.Lookup.arguments(func(p parameter) string { return string(p.appendTo(nil, j)) })...)
	row, err := pgx.CollectExactlyOneRow(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	switch {
	case errors.Is(err, pgx.ErrNoRows), err == nil && (len(row) == 0 || row[0] == nil):
		return outbound.Endpoint{}, worker.Discard(worker.NotSent(errors.New("the job has no endpoint")))
	case errors.Is(err, pgx.ErrTooManyRows):
		return outbound.Endpoint{}, worker.Permanent(worker.NotSent(errors.New(
			"the endpoint's statement returned several rows; enqueue a job for each endpoint, with its id in the payload")))
	case err != nil:
		return outbound.Endpoint{}, worker.NotSent(secret.Quoting("the endpoint's statement failed", err))
	}
	to := outbound.Endpoint{URL: fmt.Sprint(row[0])}
	for _, column := range row[1:] {
		secrets, isArray := column.([]any)
		if !isArray {
			secrets = []any{column}
		}
		for _, one := range secrets {
			if one != nil {
				to.Secrets = append(to.Secrets, fmt.Sprint(one))
			}
		}
	}
	return to, nil
}
