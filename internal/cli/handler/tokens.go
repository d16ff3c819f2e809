package handler

import "github.com/stintq/stint/internal/sqltoken"

// Tokens splits SQL into its comments, strings, names and single other characters. A quote or a
// comment that is not closed takes the rest.
func Tokens(sql string) []string {
	var tokens []string
	for sql != "" {
		token, err := sqltoken.Next(sql)
		if err != nil {
			token = sql
		}
		sql = sql[len(token):]
		tokens = append(tokens, token)
	}
	return tokens
}

// IsFunctionName reports whether [ParseStatement] takes sql for the name of a function.
func IsFunctionName(sql string) bool { return functionName.MatchString(sql) }
