package execute

import (
	"slices"
	"strings"

	"github.com/stintq/stint/internal/sqltoken"
)

// A risk is what a handler's SQL may do besides reading and writing rows. Reading it from the text
// costs the server nothing, where guarding and cleaning up after every job would.
type risk uint8

const (
	// callsFunctions: it may call one of the database's own functions, as a write does through a trigger.
	callsFunctions risk = 1 << iota
	// altersSession: it may change the role or a setting, or leave a lock or a temporary table.
	altersSession
	// setsForSession: it gives a setting a value that outlasts the transaction.
	setsForSession
	commits
	rollsBack
)

// riskOf reads one statement, or several with semicolons between them.
func riskOf(sql string) (r risk) {
	var s statement
	for sql != "" {
		token, err := sqltoken.Next(sql)
		if err != nil {
			return r | altersSession // The server refuses it, or reads backslashes another way.
		}
		sql = sql[len(token):]
		switch {
		case sqltoken.Blank(token):
		case token == ";" && !s.inBody:
			r, s = r|s.risk(), statement{}
		default:
			s.add(token)
		}
	}
	return r | s.risk()
}

// A statement is what riskOf has seen of one so far.
type statement struct {
	// first holds its first tokens, and last the latest.
	first  [3]string
	last   string
	length int
	// inBody: it is within a function's BEGIN ATOMIC, whose semicolons and END are its own.
	inBody bool

	parenthesis, setConfig, saysFalse, leavesThings bool
}

func (s *statement) add(token string) {
	if s.length < len(s.first) {
		s.first[s.length] = token
	}
	switch {
	case token == "(":
		s.parenthesis = true
	case isWord(token, "set_config"):
		s.setConfig = true
	case isWord(token, "false"):
		s.saysFalse = true
	case isWord(s.last, "into") && isWord(token, "temp", "temporary", "pg_temp"),
		isWord(token, "pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared"):
		s.leavesThings = true
	case isWord(s.last, "begin") && isWord(token, "atomic"):
		s.inBody = true
	case isWord(s.last, ";", "atomic") && isWord(token, "end"):
		s.inBody = false
	}
	s.last = token
	s.length++
}

func (s *statement) risk() risk {
	switch verb, second := s.first[0], s.first[1]; {
	case isWord(verb, "commit", "end"), isWord(verb, "prepare") && isWord(second, "transaction"):
		return commits
	case isWord(verb, "rollback", "abort") && !isWord(second, "to") && !isWord(s.first[2], "to"):
		return rollsBack
	case s.setConfig && s.saysFalse, isWord(verb, "set", "reset") && !isWord(second, "local", "constraints", "transaction"):
		return altersSession | setsForSession
	case s.setConfig || s.leavesThings:
		return altersSession
	case isWord(verb, "select", "with", "values", "(") && s.parenthesis, isWord(verb, "insert", "update", "delete", "merge"):
		return callsFunctions
	case isWord(verb, "", "select", "lock", "notify", "savepoint", "release", "rollback"):
		return 0
	}
	return altersSession
}

func isWord(token string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(token) == len(word) && strings.EqualFold(token, word) })
}
