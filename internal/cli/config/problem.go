package config

import (
	"fmt"
	"strings"
)

// A Problem is one mistake in a file.
type Problem struct {
	File string
	Line int
	// Key is the path to the value, such as "queues.hooks.timeout". It is empty for the file as a whole.
	Key     string
	Message string
}

func (p *Problem) Error() string {
	place := fmt.Sprintf("%s:%d", p.File, max(p.Line, 1))
	if p.Key != "" {
		place += ": " + p.Key
	}
	return place + ": " + p.Message
}

// Problems is the mistakes in a file, from the top.
type Problems []*Problem

const maxShown = 20

func (ps Problems) Error() string {
	if len(ps) == 1 {
		return ps[0].Error()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d problems", len(ps))
	for _, p := range ps[:min(len(ps), maxShown)] {
		text.WriteString("\n" + p.Error())
	}
	if len(ps) > maxShown {
		fmt.Fprintf(&text, "\nand %d more", len(ps)-maxShown)
	}
	return text.String()
}
