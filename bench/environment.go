package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// describe lists the hardware, versions and settings of a run, as they are and not as they were asked for.
func describe(ctx context.Context, srv *server, opts *options) ([]string, error) {
	machine := fmt.Sprintf("%d cores (%s), %s/%s", runtime.NumCPU(),
		cmp.Or(procField("/proc/cpuinfo", "model name"), "unknown model"), runtime.GOOS, runtime.GOARCH)
	var kibibytes float64
	if _, err := fmt.Sscan(procField("/proc/meminfo", "MemTotal"), &kibibytes); err == nil {
		machine += fmt.Sprintf(", %.0f GiB", kibibytes/(1<<20))
	}

	var postgres string
	err := srv.scan(ctx, &postgres, `SELECT format('PostgreSQL %s with %s', split_part(current_setting('server_version'), ' ', 1),
		string_agg(name || '=' || current_setting(name), ', ')) FROM unnest($1::text[]) AS name`,
		slices.Sorted(maps.Keys(serverSettings)))
	if err != nil {
		return nil, err
	}

	versions := []string{"stint"}
	if commit, err := exec.CommandContext(ctx, "git", "describe", "--always", "--dirty").Output(); err == nil {
		versions[0] += " " + strings.TrimSpace(string(commit))
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range build.Deps {
			if dep.Path == "github.com/dbos-inc/dbos-transact-golang" {
				versions = append(versions, "DBOS Transact "+dep.Version)
			}
			if dep.Path == "github.com/riverqueue/river" {
				versions = append(versions, "River "+dep.Version)
			}
		}
	}
	versions = append(versions, runtime.Version())
	if opts.needsNode() {
		more, err := nodeVersions(ctx, opts.node)
		if err != nil {
			return nil, fmt.Errorf("%w; leave -node out to have the peers installed", err)
		}
		versions = append(versions, more...)
	}

	lines := []string{machine + ", shared by Postgres, workers and producers", postgres, strings.Join(versions, ", ")}
	if opts.scale != 1 {
		lines = append(lines, fmt.Sprintf("**Sizes and times are scaled by %g: the targets are for a scale of 1.**", opts.scale))
	}
	if opts.profile != "" {
		lines = append(lines, "**Profiling was on, which slows functions most.**")
	}
	return lines, nil
}

// installNode installs the Node peers, and returns a Node that can run them.
func installNode(ctx context.Context) (string, error) {
	install := exec.CommandContext(ctx, "node/install.sh")
	install.Stderr = os.Stderr
	node, err := install.Output()
	if err != nil {
		return "", fmt.Errorf("node/install.sh: %w", err)
	}
	return strings.TrimSpace(string(node)), nil
}

func nodeVersions(ctx context.Context, node string) ([]string, error) {
	var versions []string
	for _, name := range []string{"graphile-worker", "pg-boss"} {
		text, err := os.ReadFile("node/node_modules/" + name + "/package.json")
		if err != nil {
			return nil, fmt.Errorf("%s is not installed: %w", name, err)
		}
		var manifest struct{ Version string }
		if err := json.Unmarshal(text, &manifest); err != nil {
			return nil, fmt.Errorf("read %s's version: %w", name, err)
		}
		versions = append(versions, name+" "+manifest.Version)
	}
	out, err := exec.CommandContext(ctx, node, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("run Node: %w", err)
	}
	version := strings.TrimSpace(string(out))
	var major, minor int
	if _, err := fmt.Sscanf(version, "v%d.%d", &major, &minor); err != nil || major*1000+minor < 22_018 {
		return nil, fmt.Errorf("the peers need Node 22.18 or later, and %s is %s", node, version)
	}
	return append(versions, "Node "+version), nil
}
