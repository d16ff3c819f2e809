package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// QueryRow returns a statement that runs on conn when it is scanned, with its error passed through [Err].
//
// The session is the application's, and may have any client_encoding, which would garble Go's UTF-8.
// So text travels as bytea: each argument that is written $n::text and is not ASCII, and each column
// that is scanned into a *string.
func QueryRow(ctx context.Context, conn DB, sql string, args ...any) pgx.Row {
	return row{ctx, conn, sql, args}
}

type row struct {
	ctx  context.Context
	conn DB
	sql  string
	args []any
}

func (r row) Scan(dest ...any) error {
	sql, args := sendAsBytes(r.sql, r.args)
	if !slices.ContainsFunc(dest, func(d any) bool { _, text := d.(*string); return text }) {
		return Err(r.conn.QueryRow(r.ctx, sql, args...).Scan(dest...))
	}

	names, columns, targets := make([]string, len(dest)), make([]string, len(dest)), slices.Clone(dest)
	for i, d := range dest {
		names[i] = "c" + strconv.Itoa(i)
		if _, text := d.(*string); text {
			columns[i], targets[i] = "pg_catalog.convert_to("+names[i]+", 'UTF8')", new([]byte)
		} else {
			columns[i] = names[i]
		}
	}
	// A tracer finds the query's name in sqlc's comment, so that stays the first line.
	var name string
	if strings.HasPrefix(sql, "--") {
		name, sql, _ = strings.Cut(sql, "\n")
	}
	sql = fmt.Sprintf("%s\nSELECT %s FROM (%s) AS q (%s)", name, strings.Join(columns, ", "), sql, strings.Join(names, ", "))
	if err := r.conn.QueryRow(r.ctx, sql, args...).Scan(targets...); err != nil {
		return Err(err)
	}
	for i, d := range dest {
		if text, ok := d.(*string); ok {
			*text = string(*targets[i].(*[]byte))
		}
	}
	return nil
}

var textParameter = regexp.MustCompile(`\$\d+::text\b`)

func sendAsBytes(sql string, args []any) (string, []any) {
	if !slices.ContainsFunc(args, beyondASCII) {
		return sql, args
	}
	sent := slices.Clone(args)
	return textParameter.ReplaceAllStringFunc(sql, func(parameter string) string {
		n, _ := strconv.Atoi(strings.TrimSuffix(parameter[1:], "::text")) // The pattern has matched digits.
		if !beyondASCII(args[n-1]) {
			return parameter
		}
		sent[n-1] = []byte(args[n-1].(string))
		return fmt.Sprintf("pg_catalog.convert_from($%d::bytea, 'UTF8')", n)
	}), sent
}

func beyondASCII(arg any) bool {
	text, _ := arg.(string)
	return utf8.RuneCountInString(text) != len(text)
}
