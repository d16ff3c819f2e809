package handler

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const voidOID = 2278

// firstRow is a row of any columns, as the server sent it.
type firstRow struct {
	conn    *pgx.Conn
	columns []column
}

type column struct {
	name   string
	oid    uint32
	format int16
	value  []byte
}

func (r *firstRow) ScanRow(rows pgx.Rows) error {
	r.conn = rows.Conn()
	values := rows.RawValues()
	for i, field := range rows.FieldDescriptions() {
		r.columns = append(r.columns, column{field.Name, field.DataTypeOID, field.Format, bytes.Clone(values[i])})
	}
	return nil
}

// toJSON returns the value of a single column, or an object of several. It is nil for null and void.
func (r *firstRow) toJSON(ctx context.Context) (json.RawMessage, error) {
	switch len(r.columns) {
	case 0:
		return nil, nil
	case 1:
		return r.convert(ctx, r.columns[0])
	}
	object := map[string]json.RawMessage{}
	for _, c := range r.columns {
		var err error
		if object[c.name], err = r.convert(ctx, c); err != nil {
			return nil, err
		}
	}
	return json.Marshal(object)
}

// convert gives what to_jsonb does. The usual types need no round trip for that.
func (r *firstRow) convert(ctx context.Context, c column) (json.RawMessage, error) {
	if c.value == nil {
		return nil, nil
	}
	var value any
	switch c.oid {
	case voidOID:
		return nil, nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		value = new(json.RawMessage)
	case pgtype.BoolOID:
		value = new(bool)
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		value = new(int64)
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.UUIDOID:
		value = new(string)
	default:
		result := r.conn.PgConn().ExecParams(ctx, `SELECT pg_catalog.to_jsonb($1)`,
			[][]byte{c.value}, []uint32{c.oid}, []int16{c.format}, nil).Read()
		if result.Err != nil {
			return nil, fmt.Errorf("turn column %q into JSON: %w", c.name, result.Err)
		}
		return result.Rows[0][0], nil
	}
	if err := r.conn.TypeMap().Scan(c.oid, c.format, c.value, value); err != nil {
		return nil, fmt.Errorf("read column %q: %w", c.name, err)
	}
	return json.Marshal(value)
}
