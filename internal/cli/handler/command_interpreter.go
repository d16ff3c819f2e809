package handler

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// CheckInterpreter returns an error if the program is a script whose #! line names a program that is
// missing. Behind "#!/usr/bin/env" that would show only as an exit code, which any job's failure may have.
func (c *Command) CheckInterpreter() error {
	file, err := os.Open(c.Args[0])
	if err != nil {
		return nil //nolint:nilerr // A program need not be readable, and starting it shows any other fault.
	}
	defer file.Close()
	start := make([]byte, 256)
	n, _ := file.Read(start)
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if !isScript || len(words) == 0 {
		return nil
	}

	name, found := words[0], c.runnable(words[0])
	if found && filepath.Base(name) == "env" && len(words) == 2 && !strings.ContainsAny(words[1], "/=") && words[1][0] != '-' {
		for _, variable := range c.Env {
			if path, ok := strings.CutPrefix(variable, "PATH="); ok {
				name = words[1]
				found = slices.ContainsFunc(strings.Split(path, ":"), func(dir string) bool { return c.runnable(filepath.Join(dir, name)) })
			}
		}
	}
	switch {
	case found:
		return nil
	case strings.HasSuffix(name, "\r"):
		return fmt.Errorf("the #! line of %s ends in CRLF; save the file with LF line endings", c.Args[0])
	}
	return fmt.Errorf("the #! line of %s names %q, and there is no such program", c.Args[0], name)
}

func (c *Command) runnable(path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Dir, path)
	}
	_, err := exec.LookPath(path)
	return err == nil
}
