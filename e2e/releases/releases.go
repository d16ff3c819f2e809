// Package releases builds programs with the packages of the last release, which it takes from git.
package releases

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var from = flag.String("from", "", "the `commit` that upgrades start from; by default, the last release in CHANGELOG.md")

var heading = regexp.MustCompile(`(?m)^## ([0-9a-f]{7,})$`)

// Build unpacks the release in dir, and builds its command and the program whose source is in a folder of e2e.
// It returns the folder that has them both.
func Build(ctx context.Context, program, dir string) (bin string, err error) {
	top, err := exec.CommandContext(ctx, "git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		return "", fmt.Errorf("find the clone: %w", err)
	}
	repository, commit := strings.TrimSpace(string(top)), *from
	if commit == "" {
		changelog, err := os.ReadFile(filepath.Join(repository, "CHANGELOG.md"))
		last := heading.FindSubmatch(changelog)
		if last == nil {
			return "", errors.Join(errors.New("CHANGELOG.md names no release"), err)
		}
		commit = string(last[1])
	}
	name, archive, bin := filepath.Base(program), filepath.Join(dir, "source.tar"), filepath.Join(dir, "bin")+"/"
	if err := os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(repository, "e2e", program))); err != nil {
		return "", err
	}
	for _, args := range [][]string{
		{"git", "-C", repository, "archive", "--output", archive, commit},
		{"tar", "-xf", archive, "-C", dir},
		{"go", "-C", dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "./cmd/stint", "./" + name},
	} {
		if output, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s, which the clone's history must have: %s: %w\n%s", commit, args, err, output)
		}
	}
	return bin, nil
}
