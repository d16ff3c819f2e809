// Package surface holds stint's public surface to the listings in this folder, a line for each item.
//
// Tests derive the lines from the product, and "make surface" rewrites the listings from them. A
// line that goes or changes breaks users. A line that comes is a promise to keep it.
package surface

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Check fails the test unless lines, in any order, are those of the listing in file. With
// UPDATE_SURFACE set it writes them there instead.
func Check(t testing.TB, file string, lines []string) {
	t.Helper()
	if len(lines) == 0 {
		t.Fatalf("found nothing to list in %s", file)
	}
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	goMod, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	name := "internal/dev/surface/" + file
	path := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), name)
	if os.Getenv("UPDATE_SURFACE") != "" {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if changes := describe(listed, lines); changes != "" {
		t.Errorf("the public surface is not as %s lists it\n%sIf that is meant, run \"make surface\" and commit the listing.", name, changes)
	}
}

// describe is empty if before and after have the same lines.
func describe(before, after []string) string {
	return missing("Removed or changed, which breaks users:", "-", before, after) +
		missing("Added, to be kept from the next release on:", "+", after, before)
}

func missing(title, mark string, lines, from []string) string {
	var text string
	for _, line := range lines {
		if !slices.Contains(from, line) {
			text += mark + " " + line + "\n"
		}
	}
	if text == "" {
		return ""
	}
	return title + "\n" + text
}
