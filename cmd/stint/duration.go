package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stintq/stint/internal/cli/duration"
)

const day = 24 * time.Hour

// durationFlag gives cmd a flag that sets d, whose present value is the default.
func durationFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Var((*durationValue)(d), name, usage)
}

type durationValue time.Duration

func (*durationValue) Type() string { return "duration" }

func (v *durationValue) String() string { return formatDuration(time.Duration(*v)) }

func (v *durationValue) Set(text string) error {
	d, err := duration.Parse(text)
	*v = durationValue(d)
	return err
}

// formatDuration is exact and short, such as "7d" or "1h30m". duration.Parse reads it back.
func formatDuration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	text := ""
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}} {
		if d >= unit.length {
			text += fmt.Sprintf("%d%s", d/unit.length, unit.name)
			d %= unit.length
		}
	}
	if d != 0 {
		text += d.String()
	}
	return text
}
