package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// jsonFlag gives cmd the flag --json.
func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// printJSON writes value to standard output.
func printJSON(cmd *cobra.Command, value any) error {
	text, err := escapeJSONControls(value, "  ")
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
	}
	return err
}

// jsonLine is value as one line, with no newline.
func jsonLine(value any) (string, error) { return escapeJSONControls(value, "") }

// escapeJSONControls also escapes the characters that JSON allows in a string but a terminal acts on.
func escapeJSONControls(value any, indent string) (string, error) {
	var plain, escaped strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	escaped.Grow(plain.Len())
	for _, r := range strings.TrimSuffix(plain.String(), "\n") {
		if r >= unicode.MaxASCII && isControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String(), nil
}

// printOutcome prints what a command did: as a sentence, or with --json as value.
func printOutcome(cmd *cobra.Command, asJSON bool, sentence string, value any) error {
	if asJSON {
		return printJSON(cmd, value)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), escapeControls(sentence))
	return err
}
