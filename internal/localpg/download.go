package localpg

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Downloader is set by package download. Without it, only an installed Postgres will do.
var Downloader struct {
	Version string
	// Unpack puts Postgres in the folder unpacked. Its error counts only if that then has no server.
	Unpack func(scratch, unpacked string) error
}

// downloadable are the platforms for which package download finds a build.
var downloadable = []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm", "linux/arm64", "linux/ppc64le", "windows/amd64"}

var platform = runtime.GOOS + "/" + runtime.GOARCH

// cacheDir is where downloads are kept. Root's own cache is closed to the user that runs its servers.
var cacheDir = func() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/cache", nil
	}
	return os.UserCacheDir()
}

// download returns the folder of a cached Postgres's programs, and fetches them the first time.
func download(ctx context.Context) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "stint", "postgres-"+Downloader.Version)
	bin := filepath.Join(home, "bin")
	if hasServer(bin) {
		return bin, nil
	}
	done := make(chan error, 1)
	go func() { done <- fetch(home) }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if hasServer(bin) { // perhaps from another process, whose rename came first
			return bin, nil
		}
		return "", err
	}
}

// fetch unpacks Postgres beside home and then renames it, so that home is whole or absent.
func fetch(home string) error {
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(home), "download-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	unpacked := filepath.Join(scratch, "unpacked")
	err = Downloader.Unpack(scratch, unpacked)
	if !hasServer(filepath.Join(unpacked, "bin")) {
		return err
	}
	return errors.Join(os.Chmod(unpacked, 0o755), os.Rename(unpacked, home))
}
