package jobs

import (
	"context"
	"database/sql"
	"reflect"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/store"
)

// GORMHandle is a *gorm.DB. It is an interface so that this package does not link GORM.
type GORMHandle interface {
	DB() (*sql.DB, error)
	Rows() (*sql.Rows, error)
}

// GORM makes a [DB] of a *gorm.DB. A call goes where the handle's own statements go, so given a
// transaction, or the handle of a hook such as AfterCreate, it takes effect only if that commits.
// Calls fail if the handle has an Error or is a dry run. They bypass GORM's logger, which would
// print payloads.
func GORM(tx GORMHandle) DB {
	// Only Statement.ConnPool is the transaction, and no method returns it. The handle's own ConnPool is the pool.
	handle := reflect.ValueOf(tx)
	conn, ok := fieldOf(reflect.ValueOf(fieldOf(handle, "Statement")), "ConnPool").(Querier)
	if !ok {
		return failingDB{store.Invalidf("jobs.GORM needs an open *gorm.DB, and this %T is none", tx)}
	}
	if err, _ := fieldOf(handle, "Error").(error); err != nil {
		return failingDB{err}
	}
	if fieldOf(handle, "DryRun") == true {
		return failingDB{store.Invalidf("this *gorm.DB is a dry run, which must change nothing")}
	}
	return SQL(conn)
}

// fieldOf returns a field of the struct that pointer points to, or nil if there is none.
func fieldOf(pointer reflect.Value, name string) any {
	if s := reflect.Indirect(pointer); s.Kind() == reflect.Struct {
		if field, ok := s.Type().FieldByName(name); ok {
			if value, err := s.FieldByIndexErr(field.Index); err == nil {
				return value.Interface()
			}
		}
	}
	return nil
}

type failingDB struct{ err error }

func (d failingDB) QueryRow(context.Context, string, ...any) pgx.Row { return sqlRow{err: d.err} }
