package config

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stintq/stint/internal/cli/handler"
)

// statement returns the text of "sql", unless YAML or a variable changes what the SQL means.
func (v value) statement() string {
	if v.node.Kind == yaml.ScalarNode {
		v.checkHash()
		v.checkQuoting()
		t := v.source.of(v.node)
		if at, problem := foldedSQL(t.unfolded); problem != "" {
			v.failAt(t.lineAt(at), "%s; %s", problem, sqlBlock)
		}
	}
	v.noteVariables()
	text := v.expand(true)
	v.checkVariables(text)
	return text
}

const sqlBlock = `write the statement on lines of its own under "sql: |"`

var (
	// restOfSQL can follow the operator #, or be the rest of #> or #-.
	restOfSQL = regexp.MustCompile(`^#(\S| +[-\d$('"]| +\S+ +([-=<>+*/|&#,)]|(?i:where|from|and|or|as|returning)\b))|` +
		`\$\d|\b(WHERE|FROM|RETURNING)\b`)
	twoWords     = regexp.MustCompile(`^# \pL+[,:]? \pL`)
	hashOperator = regexp.MustCompile(`^#(>|- *['($A])`)
)

// checkHash refuses a YAML comment that may be the rest of the statement: #, #>, #>> and #- are operators.
func (v value) checkHash() {
	t := v.source.of(v.node)
	comment := t.comment()
	if handler.IsFunctionName(v.node.Value) || strings.HasSuffix(strings.TrimSpace(v.node.Value), ";") {
		return
	}
	if hashOperator.MatchString(t.next) ||
		isPlain(v.node) && comment != "" && (restOfSQL.MatchString(comment) || len(t.gap) < 2 && !twoWords.MatchString(comment)) {
		v.failAt(t.lastLine()+strings.Count(t.gap, "\n"),
			`YAML drops everything from "#" on as a comment, and it may be SQL; %s, or end it with ";" before a comment`, sqlBlock)
	}
}

// emptyString is two quotes where SQL could have an empty string.
var emptyString = regexp.MustCompile(`[\s(=,>|]''(?:$|[\s),|;]|::)`)

// checkQuoting refuses what YAML's quotes and SQL's both give a meaning to.
func (v value) checkQuoting() {
	body := v.source.of(v.node).body
	switch {
	case v.node.Style&yaml.SingleQuotedStyle != 0 && strings.Contains(body, "''") && onlyEmptyStrings(body):
		v.fail(`in single quotes YAML makes one quote of each '', which may be an empty string; %s`, sqlBlock)
	case v.hasEscape("x") || v.hasEscape("nrt") && slices.ContainsFunc(handler.Tokens(v.node.Value), func(token string) bool {
		return token[0] == '\'' && strings.ContainsAny(token, "\n\r\t")
	}):
		v.fail("in double quotes YAML turns a backslash and what follows into another character; %s", sqlBlock)
	case strings.Contains(v.node.Value, `$${"`):
		v.fail(`$${ stands for ${ in this file, so it opens no dollar-quoted string; write $$ { with a space`)
	}
}

func onlyEmptyStrings(body string) bool {
	// A match takes the character after it, which the next may need.
	for emptyString.MatchString(body) {
		body = emptyString.ReplaceAllStringFunc(body, func(match string) string { return strings.Replace(match, "''", "_", 1) })
	}
	return !strings.Contains(body, "''")
}

// foldedSQL finds the first place where a lostBreak in sql changes its meaning.
func foldedSQL(sql string) (at int, problem string) {
	comment, previous := -1, "" // where the open comment starts, and the last token that counts
	for _, token := range handler.Tokens(sql) {
		switch {
		case token == "\n":
			comment = -1
		case strings.HasPrefix(token, "--"):
			if comment < 0 {
				comment = at
			}
		case isSpace(token) || token == ";":
		case comment >= 0:
			return comment, "YAML joins this line to the next, which becomes part of its -- comment"
		case !strings.Contains(token, lostBreak) || strings.HasPrefix(token, "/*"):
			previous = strings.ToUpper(token)
		default:
			quote := dollarTag.FindString(token)
			content := strings.TrimSuffix(token[max(len(quote), 1):], quote)
			if quote != "" && slices.Contains([]string{"DO", "AS", "EXECUTE", "PLPGSQL"}, previous) {
				if within, problem := foldedSQL(content); problem != "" {
					return at + len(quote) + within, problem
				}
			} else if !json.Valid([]byte(strings.TrimSuffix(content, "'"))) { // where a line break is a space too
				return at, "YAML joins the lines of the string that starts here"
			}
		}
		at += len(token)
	}
	return 0, ""
}

var (
	dollarTag  = regexp.MustCompile(`^\$[^$]*\$`)
	quoteStart = regexp.MustCompile(`^([Ee]?'|"|\$[^$]*\$|--|/\*)`)
)

func isSpace(token string) bool { return strings.TrimSpace(token) == "" }

// checkVariables refuses a variable whose content ends the string that it stands in, or opens a
// string or a comment that takes in the SQL after it. expanded is the whole statement.
func (v value) checkVariables(expanded string) {
	const placeholder = "\uE000" // a letter to SQL, and in no one's text
	var contents []string
	template := reference.ReplaceAllStringFunc(v.node.Value, func(ref string) string {
		if strings.HasPrefix(ref, "$$") {
			return ref[1:]
		}
		contents = append(contents, v.content(ref, true))
		return placeholder
	})
	if len(contents) == 0 || len(contents) != strings.Count(template, placeholder) {
		return
	}
	var apart []string
	intact := true
	for _, token := range handler.Tokens(template) {
		parts := strings.Split(token, placeholder)
		for i := range len(parts) - 1 {
			parts[i], contents = parts[i]+contents[0], contents[1:]
		}
		filled := handler.Tokens(strings.Join(parts, ""))
		intact = intact && (len(filled) == 1 || !quoteStart.MatchString(token))
		apart = append(apart, filled...)
	}
	if !intact || !slices.Equal(quotesAndComments(apart), quotesAndComments(handler.Tokens(expanded))) {
		v.fail("a variable's content ends a string or starts a comment, which changes the SQL around it; " +
			"double each quote in it, and put parentheses around a number")
	}
}

func quotesAndComments(tokens []string) []string {
	return slices.DeleteFunc(tokens, func(token string) bool { return !quoteStart.MatchString(token) })
}
