package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// installPatterns are where packages put the server's programs when they keep them off PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
	"/usr/pgsql-*/bin",                  // Red Hat
	"/usr/libexec/postgresql*",          // Alpine
	"/usr/lib/postgresql*/bin",          // SUSE
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/local/pgsql/bin", // built from source
	`C:\Program Files\PostgreSQL\*\bin`,
}

// oldestMajor is the oldest PostgreSQL that stint supports.
const oldestMajor = 14

// BinDir returns the folder of the Postgres programs that Start uses: the one STINT_PG_BIN names,
// else the one on PATH, else the newest that is installed, else a downloaded one.
func BinDir(ctx context.Context) (string, error) {
	if dir := os.Getenv("STINT_PG_BIN"); dir != "" {
		if !hasServer(dir) {
			return "", fmt.Errorf("STINT_PG_BIN is %q, which does not hold the programs initdb and postgres", dir)
		}
		return filepath.Abs(dir)
	}
	if dir := installed(); dir != "" {
		return dir, nil
	}
	if Downloader.Unpack == nil {
		return "", errors.New("no Postgres is installed")
	}
	if !slices.Contains(downloadable, platform) {
		return "", fmt.Errorf("no Postgres is installed, and there is none to download for %s: %s, "+
			"or set DATABASE_URL (TEST_DATABASE_URL for tests) to a server elsewhere", platform, whatToInstall())
	}
	dir, err := download(ctx)
	if err != nil {
		return "", fmt.Errorf("no Postgres is installed, and downloading one failed (%w): "+
			`install PostgreSQL, or run "docker compose up -d postgres" and set DATABASE_URL (TEST_DATABASE_URL for tests)`, err)
	}
	return dir, nil
}

func whatToInstall() string {
	if platform == "windows/arm64" {
		return `install PostgreSQL for x86-64 from https://www.postgresql.org/download/windows/, which Windows 11 runs by emulation`
	}
	return fmt.Sprintf("install PostgreSQL %d or later, with its programs in PATH or STINT_PG_BIN", oldestMajor)
}

func installed() string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && hasServer(dir) && major(dir) >= oldestMajor {
			return dir
		}
	}
	var found []string
	for _, pattern := range installPatterns {
		dirs, _ := filepath.Glob(pattern)
		found = append(found, slices.DeleteFunc(dirs, func(dir string) bool {
			return !hasServer(dir) || major(dir) < oldestMajor
		})...)
	}
	if len(found) == 0 {
		return ""
	}
	return slices.MaxFunc(found, func(a, b string) int { return cmp.Compare(major(a), major(b)) })
}

// hasServer tells a server's folder from that of a client package, which may have initdb alone.
func hasServer(dir string) bool {
	for _, name := range []string{"initdb", "postgres"} {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return false
		}
	}
	return true
}

var firstNumber = regexp.MustCompile(`\d+`)

// major is the major version of the server in dir, or 0 if it does not run.
func major(dir string) int {
	output, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output()
	version, _ := strconv.Atoi(string(firstNumber.Find(output)))
	return version
}
