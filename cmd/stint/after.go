package main

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// maxIDsBytes has room for the most blockers that a job may have, with the longest ids.
const maxIDsBytes = 4 << 20

// readIDsFlag reads each value of a flag as ids between commas or spaces, or as @FILE that holds such ids.
// A file may be empty, as a batch may. An empty value is more likely a variable that was never set.
func readIDsFlag(cmd *cobra.Command, flag string) ([]int64, error) {
	values, err := cmd.Flags().GetStringArray(flag)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		values = []string{""} // as the flag library reports one that is empty
	}
	var words []string
	for _, value := range values {
		path, isFile := strings.CutPrefix(value, "@")
		if isFile {
			if value, err = readIDsFile(cmd, path); err != nil {
				return nil, fmt.Errorf("--%s: %w", flag, err)
			}
		}
		listed := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(listed) == 0 && !isFile {
			return nil, fmt.Errorf("--%s wants ids, such as 41,42 or @ids.txt", flag)
		}
		words = append(words, listed...)
	}
	ids, err := parseIDs(words)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return append([]int64{}, ids...), nil
}

func readIDsFile(cmd *cobra.Command, path string) (string, error) {
	input, name, err := openInput(cmd, path)
	if err != nil {
		return "", err
	}
	defer input.Close()
	text, err := io.ReadAll(io.LimitReader(input, maxIDsBytes+1))
	if len(text) > maxIDsBytes {
		return "", fmt.Errorf("%s is too long for a list of up to 100,000 ids", name)
	}
	return string(text), err
}
