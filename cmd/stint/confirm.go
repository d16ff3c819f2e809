package main

import (
	"bufio"
	"errors"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
)

var errDeclined = errors.New("not confirmed; nothing was changed")

// yesFlag gives cmd the flag --yes, for confirm.
func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "go ahead without asking")
}

// confirm returns nil if yes is set, or if the user agrees to question, such as "Replay 3 jobs?".
// With no terminal to ask on, it is a usage error.
func confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(cmd.InOrStdin()) {
		return withHint(usageErrorf("there is no terminal to ask on: %s", question), "add --yes to go ahead")
	}
	cmd.PrintErrf("%s [y/N] ", escapeControls(question))
	answer := make(chan string, 1)
	go func() { // A read cannot be interrupted, and Ctrl-C must not wait for it.
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		cmd.PrintErrln()
		return cmd.Context().Err()
	case line := <-answer:
		if line != "y" && line != "yes" {
			return errDeclined
		}
		return nil
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && (isatty.IsTerminal(file.Fd()) || isatty.IsCygwinTerminal(file.Fd()))
}
