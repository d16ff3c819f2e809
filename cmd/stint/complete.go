package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/catalog"
)

// flagChoices has the flags that take one of a few words, on whichever command.
var flagChoices = map[string][]string{
	"format":    {"table", "json", "csv", "jsonl"},
	"log-level": {"debug", "info", "warn", "error"},
	"missed":    {"latest", "all", "none"},
	"reason":    catalog.ReasonNames(),
	"state":     catalog.StateNames(),
}

// addCompletions adds "stint completion", and tells the shell what flags and arguments may be.
func addCompletions(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	flags := map[string]cobra.CompletionFunc{
		"config": cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"dir":    cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"file":   cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		"queue":  completeQueue,
		"reset":  completeSetting,
	}
	for _, s := range catalog.QueueSettings {
		if s.Kind == catalog.Queue {
			flags[s.Flag()] = completeQueue
		}
	}
	for name, choices := range flagChoices {
		flags[name] = cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	for _, cmd := range commandTree(root) {
		for name, complete := range flags {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails for a command without the flag.
		}
		if !cmd.HasSubCommands() && cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = completeArgument
		}
	}
}

// commandTree returns cmd and every command below it that help shows.
func commandTree(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, commandTree(sub)...)
		}
	}
	return all
}

// completeArgument goes by what the command's usage line calls the next argument.
func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	for i, name := range strings.Fields(cmd.Use)[1:] {
		name, repeats := strings.CutSuffix(strings.Trim(name, "[]"), "...")
		if (i == len(args) || i < len(args) && repeats) && slices.Contains([]string{"QUEUE", "FROM", "TO"}, name) {
			return completeQueue(cmd, args, typed)
		}
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeSetting completes the last of a list with commas.
func completeSetting(cmd *cobra.Command, _ []string, typed string) (lists []string, _ cobra.ShellCompDirective) {
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	for _, s := range slices.Concat(catalog.QueueSettings, catalog.GlobalSettings) {
		if cmd.Flag(s.Flag()) != nil {
			lists = append(lists, earlier+s.Flag())
		}
	}
	return lists, cobra.ShellCompDirectiveNoFileComp
}

// Any producer can name a queue, and a shell may expand what it is offered.
var shellSafe = regexp.MustCompile(`^[\pL\pN][\pL\pN_.:/@-]*$`)

// completeQueue offers nothing unless the database answers within a second.
func completeQueue(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	cmd.SetContext(ctx)
	// Closing a connection to a server that does not answer outlasts ctx, so do not wait for that.
	found := make(chan []string, 1)
	go func() { found <- queueNames(cmd) }()
	select {
	case names = <-found:
	case <-ctx.Done():
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || !shellSafe.MatchString(name)
	}), cobra.ShellCompDirectiveNoFileComp
}

// queueNames drops its errors, which would land in the middle of the user's line.
func queueNames(cmd *cobra.Command) []string {
	pool, err := dial(cmd)
	if err != nil {
		return nil
	}
	defer pool.Close()
	names, _ := inspect.QueueNames(cmd.Context(), pool)
	return names
}
