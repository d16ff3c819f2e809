package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	shell      = regexp.MustCompile(`^(a|ba|da|k|z)?sh$`)
	scriptFlag = regexp.MustCompile(`^-[a-z]*c$`)
)

// arguments returns a program's name and its arguments.
func (v value) arguments() []string {
	var args []string
	items := v.items()
	checkCommas(items)
	for i, item := range items {
		if i == 0 {
			args = append(args, item.label())
			continue
		}
		isScript := scriptFlag.MatchString(args[i-1])
		if text := item.node.Value; item.inBrackets && isPlain(item.node) && i+1 < len(items) && isPlain(items[i+1].node) {
			// Half of a quotation, or a script and then more words: [psql, -c, SELECT a, b]
			if strings.Count(text, `"`)%2 == 1 || strings.Count(text, "(") > strings.Count(text, ")") && text != "(" ||
				isScript && strings.Contains(text, " ") && !strings.HasPrefix(items[i+1].node.Value, "-") && !usesArguments.MatchString(text) {
				item.fail(commaSplits)
			}
		}
		args = append(args, item.text())
		if isScript && slices.ContainsFunc(args[:i], func(arg string) bool { return shell.MatchString(filepath.Base(arg)) }) {
			item.checkScript()
		}
	}
	return args
}

var usesArguments = regexp.MustCompile(`\$[\d@*]`)
