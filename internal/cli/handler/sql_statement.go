package handler

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stintq/stint/internal/sqltoken"
)

// A Statement is one SQL statement whose parameters have been given their type.
type Statement struct {
	text       string
	parameters []parameter // those it uses, in the order that text numbers them
	rowless    bool        // it is sure to return no rows
}

// A parameter is named as the user writes it.
type parameter string

const (
	payloadParameter parameter = "$1"
	jobParameter     parameter = "$2"
)

const (
	letter     = `A-Za-z_[:^ascii:]`
	identifier = `(?:[` + letter + `][` + letter + `0-9$]*|"(?:[^"]|"")+")`
)

var (
	functionName = regexp.MustCompile(`^` + identifier + `(?:\.` + identifier + `)?$`)

	changes            = []string{"DELETE", "INSERT", "MERGE", "UPDATE"}
	transactionControl = []string{"ABORT", "BEGIN", "COMMIT", "END", "ROLLBACK", "START"}
)

// ParseStatement takes the name of a function with one jsonb argument, or one statement in which $1
// is the payload and $2 the job's other fields. It may leave out either.
func ParseStatement(sql string) (Statement, error) {
	if sql = strings.TrimSpace(sql); functionName.MatchString(sql) {
		sql = "SELECT * FROM " + sql + "($1)"
	}
	var s Statement
	var text strings.Builder
	begun, ended := false, false
	for sql != "" {
		token, err := sqltoken.Next(sql)
		if err != nil {
			return Statement{}, err
		}
		sql = sql[len(token):]
		switch {
		case sqltoken.Blank(token):
		case token == ";":
			ended = begun
			continue
		case ended:
			return Statement{}, errors.New("there is more than one statement; put them in a function, or join them with WITH")
		case !begun && slices.Contains(transactionControl, strings.ToUpper(token)):
			return Statement{}, errors.New("the worker begins and ends the transaction; give only the statement to run in it")
		case len(token) > 1 && token[0] == '$' && '0' <= token[1] && token[1] <= '9':
			if token, err = s.use(parameter(token)); err != nil {
				return Statement{}, err
			}
		case !begun:
			begun, s.rowless = true, slices.Contains(changes, strings.ToUpper(token))
		case strings.EqualFold(token, "RETURNING"):
			s.rowless = false
		}
		text.WriteString(token)
	}
	if !begun {
		return Statement{}, errors.New("it is empty; give a function's name, or a statement such as SELECT post_to_ledger($1)")
	}
	s.text = text.String()
	return s, nil
}

// use returns what stands for p in the text. Without the cast, Postgres could not tell the type in $1->>'id'.
func (s *Statement) use(p parameter) (string, error) {
	if p != payloadParameter && p != jobParameter {
		return "", fmt.Errorf("there is no %.10s; $1 is the payload and $2 the job, so read a field as $1->>'name'", p)
	}
	if !slices.Contains(s.parameters, p) {
		s.parameters = append(s.parameters, p)
	}
	return fmt.Sprintf("($%d::jsonb)", slices.Index(s.parameters, p)+1), nil
}

// arguments passes JSON as text, which works in each of pgx's exec modes.
func (s *Statement) arguments(value func(parameter) string) []any {
	args := make([]any, len(s.parameters))
	for i, p := range s.parameters {
		args[i] = value(p)
	}
	return args
}

// describe has the database parse the statement, without running it, and returns its columns.
func (s *Statement) describe(ctx context.Context, pool *pgxpool.Pool) (fields []pgconn.FieldDescription, err error) {
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		description, err := conn.Conn().PgConn().Prepare(ctx, "", s.text, nil)
		if err == nil {
			fields = description.Fields
		}
		return err
	})
	return fields, err
}
