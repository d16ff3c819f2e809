package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/dev/surface"
)

func TestSurfaceOfCommands(t *testing.T) {
	t.Parallel()
	root := newRoot()
	addCompletions(root)
	root.InitDefaultVersionFlag()
	var lines []string
	for _, cmd := range commandTree(root) {
		lines = append(lines, cmd.CommandPath()+strings.TrimPrefix(cmd.Use, cmd.Name()))
		for _, alias := range cmd.Aliases {
			lines = append(lines, cmd.CommandPath()+" alias "+alias)
		}
		for _, flag := range visited(cmd.LocalFlags().VisitAll) {
			if flag.Hidden {
				continue
			}
			name := cmd.CommandPath() + " --" + flag.Name
			lines = append(lines, fmt.Sprintf("%s %s = %q", name, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, name+" alias -"+flag.Shorthand)
			}
			for _, choice := range flagChoices[flag.Name] {
				lines = append(lines, name+" takes "+choice)
			}
		}
	}
	surface.Check(t, "commands.txt", lines)
}

func visited[T any](visit func(func(T))) (all []T) {
	visit(func(v T) { all = append(all, v) })
	return all
}
