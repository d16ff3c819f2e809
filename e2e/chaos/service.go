package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A service stands for a handler in another language: it is called over HTTP, and acknowledges in its own transaction.
type service struct{ pool *pgxpool.Pool }

func newService(ctx context.Context, c *cluster) (*service, error) {
	config, err := pgxpool.ParseConfig(c.appURL(c.address.Load().Host))
	if err != nil {
		return nil, err
	}
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		port, err := strconv.ParseUint(c.address.Load().Port(), 10, 16)
		conn.Port = uint16(port)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return &service{pool}, err
}

// ServeHTTP acknowledges first or last, and after one commit in 20 answers with an error all the same.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := context.WithoutCancel(r.Context()) // It does not notice that its caller has gone.
	id, err := strconv.ParseInt(r.Header.Get("Stint-Job-Id"), 10, 64)
	if err == nil {
		err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			for step := range int64(2) {
				sql, arg := effectSQL, any(id)
				if step == id%2 {
					sql, arg = `SELECT stint.acknowledge($1)`, r.Header.Get("Stint-Lease")
				}
				if _, err := tx.Exec(ctx, sql, arg); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err != nil || id%20 == 0 {
		// To stint, a service's own outage is its failure.
		http.Error(w, fmt.Sprint("the service ", errPlanned), http.StatusInternalServerError)
	}
}
