package testdb

import (
	"log"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Example is New for an Example function, which has no testing.T. Call done to drop the database.
func Example() (pool *pgxpool.Pool, done func()) {
	e := &example{}
	return New(e), func() {
		for _, cleanup := range slices.Backward(e.cleanups) {
			cleanup()
		}
	}
}

// example has those methods of a testing.TB that New calls.
type example struct {
	testing.TB
	cleanups []func()
}

func (*example) Helper()                           {}
func (e *example) Cleanup(f func())                { e.cleanups = append(e.cleanups, f) }
func (*example) Fatal(args ...any)                 { log.Panic(args...) }
func (*example) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (*example) Errorf(format string, args ...any) { log.Panicf(format, args...) }
