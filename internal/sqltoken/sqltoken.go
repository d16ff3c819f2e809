// Package sqltoken splits SQL into tokens, as far as is needed to tell keywords from quoted text.
package sqltoken

import (
	"errors"
	"strings"
)

var errOpenQuote = errors.New("a quote is not closed")

// Next returns the token that sql, which is not empty, starts with: a comment, a string, a name,
// a parameter or any one other byte.
func Next(sql string) (string, error) {
	switch c := sql[0]; {
	case c == '\'' || c == '"':
		return quoted(sql, 0, false)
	case (c == 'E' || c == 'e') && strings.HasPrefix(sql[1:], "'"):
		return quoted(sql, 1, true)
	case isLetter(c):
		return while(sql, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' }), nil
	case c == '$':
		return dollar(sql)
	case strings.HasPrefix(sql, "--"):
		return while(sql, func(c byte) bool { return c != '\r' && c != '\n' }), nil
	case strings.HasPrefix(sql, "/*"):
		return blockComment(sql)
	}
	return sql[:1], nil
}

// Blank reports whether a token is white space or a comment.
func Blank(token string) bool {
	return token[0] <= ' ' || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

func isLetter(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= 0x80
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// while returns the first byte of sql, and those after it that are ok.
func while(sql string, ok func(byte) bool) string {
	end := 1
	for end < len(sql) && ok(sql[end]) {
		end++
	}
	return sql[:end]
}

// quoted returns sql up to the quote that closes the one at start.
func quoted(sql string, start int, backslashes bool) (string, error) {
	quote := sql[start]
	for i := start + 1; i < len(sql); i++ {
		switch {
		case backslashes && sql[i] == '\\', sql[i] == quote && i+1 < len(sql) && sql[i+1] == quote:
			i++
		case sql[i] == quote:
			return sql[:i+1], nil
		}
	}
	return "", errOpenQuote
}

// dollar returns a parameter, a dollar-quoted string or a lone dollar sign.
func dollar(sql string) (string, error) {
	if parameter := while(sql, isDigit); len(parameter) > 1 {
		return parameter, nil
	}
	n := len(while(sql, func(c byte) bool { return isLetter(c) || isDigit(c) }))
	if !strings.HasPrefix(sql[n:], "$") {
		return "$", nil
	}
	tag := sql[:n+1]
	length := strings.Index(sql[len(tag):], tag)
	if length < 0 {
		return "", errors.New("a dollar-quoted string is not closed")
	}
	return sql[:length+2*len(tag)], nil
}

// blockComment returns the comment that sql starts with. They nest.
func blockComment(sql string) (string, error) {
	for i, depth := 0, 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return sql[:i+1], nil
			}
		}
	}
	return "", errors.New("a comment is not closed")
}
