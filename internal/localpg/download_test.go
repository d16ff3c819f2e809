//go:build unix

package localpg

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// onlyMirror hides every installed Postgres, and leaves an empty cache and a mirror that serves jar.
func onlyMirror(t *testing.T, jar []byte) *httptest.Server {
	t.Helper()
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if jar == nil || !strings.HasSuffix(r.URL.Path, ".jar") {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(jar)
	}))
	t.Cleanup(mirror.Close)
	t.Setenv("STINT_PG_MIRROR", mirror.URL)
	t.Setenv("STINT_PG_BIN", "")
	t.Setenv("PATH", "")

	cache := t.TempDir()
	must(t, os.Chmod(filepath.Dir(cache), 0o755))
	patterns, realCache := installPatterns, cacheDir
	installPatterns, cacheDir = nil, func() (string, error) { return cache, nil }
	t.Cleanup(func() { installPatterns, cacheDir = patterns, realCache })
	return mirror
}

// standInJar is laid out like a published archive, with scripts that run this machine's Postgres.
func standInJar(t *testing.T) []byte {
	t.Helper()
	bin, err := BinDir(t.Context())
	must(t, err)
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "bin"), 0o755))
	for _, name := range []string{"initdb", "postgres", "pg_ctl"} {
		script := fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\"\n", filepath.Join(bin, name))
		must(t, os.WriteFile(filepath.Join(root, "bin", name), script, 0o755))
	}
	txz, err := exec.Command("tar", "-cJf", "-", "-C", root, "bin").Output()
	must(t, err)

	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	entry, err := archive.Create("postgres.txz")
	must(t, err)
	_, err = entry.Write(txz)
	must(t, err)
	must(t, archive.Close())
	return jar.Bytes()
}

func TestDownloadsOnceWhenNothingIsInstalled(t *testing.T) {
	mirror := onlyMirror(t, standInJar(t))
	first, err := BinDir(t.Context())
	must(t, err)
	mirror.Close()

	s := start(t, Config{})
	expect(t, s, "SELECT 1", "1")
	if cache, _ := cacheDir(); s.bin != first || !strings.HasPrefix(s.bin, cache) {
		t.Errorf("the server runs from %s, want the download %s in %s", s.bin, first, cache)
	}
}

func TestFailedDownloadNamesDockerCompose(t *testing.T) {
	for name, jar := range map[string][]byte{"missing": nil, "corrupt": []byte("not an archive")} {
		t.Run(name, func(t *testing.T) {
			onlyMirror(t, jar)
			_, err := Start(t.Context(), Config{})
			expectError(t, err, `"docker compose up -d postgres"`)
			cache, _ := cacheDir()
			if left, _ := filepath.Glob(filepath.Join(cache, "stint", "*")); len(left) > 0 {
				t.Errorf("the failed download left %v", left)
			}
		})
	}
}

func TestAPlatformWithNoDownloadSaysWhatToInstall(t *testing.T) {
	onlyMirror(t, standInJar(t))
	defer func(was string) { platform = was }(platform)
	for name, advice := range map[string]string{"windows/arm64": "PostgreSQL for x86-64", "freebsd/amd64": "PostgreSQL 14 or later"} {
		platform = name
		_, err := BinDir(t.Context())
		expectError(t, err, "none to download for "+name+": install "+advice)
	}
}
