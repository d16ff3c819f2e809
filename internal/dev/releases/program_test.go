//go:build unix

package releases

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stintq/stint/internal/dev/testdb"
)

func TestProgramFromTheManualStillWorks(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		bin, source := t.TempDir(), filepath.Join(release, "program")
		packages := []string{source, root + "/cmd/stint"}
		watch(t, packages)
		if output, err := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin}, packages...)...).CombinedOutput(); err != nil {
			t.Fatalf("go build: %v\n%s", err, output)
		}

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		program := exec.CommandContext(ctx, filepath.Join(bin, "program"))
		program.Dir, program.Stderr, program.WaitDelay = source, t.Output(), time.Second
		program.Env = append(os.Environ(), "DATABASE_URL="+testdb.Empty(t), "PATH="+bin+":"+os.Getenv("PATH"))
		output, err := program.Output()
		check(t, err)
		if got, want := string(output), read(t, source, "output.txt"); got != want {
			gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
			t.Errorf("the program printed\n%s\nin place of\n%s\nin:\n%s",
				strings.Join(without(gotLines, wantLines), "\n"), strings.Join(without(wantLines, gotLines), "\n"), got)
		}
	})
}

// watch opens the folders that packages are built from, since "go test" reuses a result until
// something changes that the test's own process has opened.
func watch(t *testing.T, packages []string) {
	t.Helper()
	const ours = `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`
	folders, err := exec.Command("go", append([]string{"list", "-buildvcs=false", "-deps", "-f", ours}, packages...)...).Output()
	check(t, err)
	for folder := range strings.Lines(string(folders)) {
		_, err := os.ReadDir(strings.TrimSpace(folder))
		check(t, err)
	}
}
