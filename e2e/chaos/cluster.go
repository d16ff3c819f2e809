package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/stintq/stint/internal/localpg"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
)

const diskSize = "6g"

var serverSettings = map[string]string{
	"max_connections": "100", "shared_buffers": "256MB", "max_wal_size": "256MB", "wal_keep_size": "128MB",
	"checkpoint_timeout": "30s", "autovacuum_naptime": "5s", "jit": "off",
}

// A cluster is the primary and the folder that it and its successors live in. Only its URLs, query and
// await may be used during another call.
type cluster struct {
	dir string
	// mountErr says why dir is not a file system of its own, which could be filled.
	mountErr   error
	primary    *localpg.Server
	nodes      []*localpg.Server // those of Citus
	generation int
	address    atomic.Pointer[url.URL]
}

func startCluster(ctx context.Context, citus bool) (c *cluster, err error) {
	c = &cluster{}
	if c.dir, err = os.MkdirTemp("", "stint-chaos-"); err != nil {
		return nil, err
	}
	c.mountErr = command(ctx, "mount", "-t", "tmpfs", "-o", "mode=755,size="+diskSize, "tmpfs", c.dir)
	settings := serverSettings
	if citus {
		settings = citusSettings(settings["max_connections"])
	}
	if c.primary, err = localpg.Start(ctx, localpg.Config{Dir: c.home(0), Settings: settings}); err == nil {
		err = c.announce()
	}
	if err == nil && citus {
		err = c.addNodes(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *cluster) home(generation int) string { return filepath.Join(c.dir, strconv.Itoa(generation)) }

func (c *cluster) announce() error {
	address, err := url.Parse(c.primary.URL())
	c.address.Store(address)
	return err
}

func (c *cluster) close() (err error) {
	for _, server := range append(c.nodes, c.primary) {
		if server != nil {
			err = errors.Join(err, server.Crash(), server.Stop())
		}
	}
	if c.mountErr == nil {
		err = errors.Join(err, command(context.Background(), "umount", "-l", c.dir))
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// url is the superuser's, and passes no proxy.
func (c *cluster) url() string { return c.address.Load().String() }

// appURL is that of the role which workers and producers use, by way of host.
func (c *cluster) appURL(host string) string {
	address := *c.address.Load()
	password, _ := address.User.Password()
	address.User, address.Host = url.UserPassword("app", password), host
	return address.String()
}

// query runs sql on a new connection, which no earlier fault can have broken, and scans into dest if given.
func (c *cluster) query(ctx context.Context, sql string, dest ...any) error {
	return queryAt(ctx, c.url(), sql, dest...)
}

func queryAt(ctx context.Context, url, sql string, dest ...any) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if len(dest) > 0 {
		return conn.QueryRow(ctx, sql).Scan(dest...)
	}
	_, err = conn.Exec(ctx, sql)
	return err
}

// await waits until sql answers true.
func (c *cluster) await(ctx context.Context, limit time.Duration, sql string) error {
	var err error
	if !eventually(ctx, limit, 200*time.Millisecond, func() (ok bool) {
		err = c.query(ctx, sql, &ok)
		return ok
	}) {
		return errors.Join(fmt.Errorf("still false after %v: %s", limit, sql), err)
	}
	return nil
}

// fillDisk shrinks the file system to what is in use.
func (c *cluster) fillDisk(ctx context.Context) (err error) {
	// The kernel refuses if the server has written more meanwhile.
	for slack := uint64(0); slack < 64<<20; slack = 2*slack + 64<<10 {
		var disk syscall.Statfs_t
		if err := syscall.Statfs(c.dir, &disk); err != nil {
			return err
		}
		size := (disk.Blocks-disk.Bfree)*uint64(disk.Bsize) + slack
		if err = c.resize(ctx, strconv.FormatUint(size, 10)); err == nil {
			break
		}
	}
	return err
}

// freeDisk also starts the server again, if the full disk has brought it down for good.
func (c *cluster) freeDisk(ctx context.Context) error {
	if err := c.resize(ctx, diskSize); err != nil {
		return err
	}
	if c.await(ctx, time.Second, `SELECT true`) == nil {
		return nil
	}
	return errors.Join(c.primary.Crash(), c.primary.Restart(ctx))
}

func (c *cluster) resize(ctx context.Context, size string) error {
	return command(ctx, "mount", "-o", "remount,size="+size, c.dir)
}

// addStandby returns a copy of the primary without which no transaction commits.
func (c *cluster) addStandby(ctx context.Context) (*localpg.Server, error) {
	bin, err := localpg.BinDir(ctx)
	if err != nil {
		return nil, err
	}
	// A folder on PATH may hold links to only some of the programs.
	server, err := filepath.EvalSymlinks(filepath.Join(bin, "postgres"))
	if err != nil {
		return nil, err
	}
	bin = filepath.Dir(server)
	from, to := filepath.Join(c.home(c.generation), "postgres"), filepath.Join(c.home(c.generation+1), "postgres")
	if err := os.MkdirAll(to, 0o755); err != nil {
		return nil, err
	}
	// The slot keeps the log that the standby needs between the copy and its start.
	if err := errors.Join(
		command(ctx, filepath.Join(bin, "pg_basebackup"), "--dbname", c.url(), "--pgdata", filepath.Join(to, "data"),
			"--write-recovery-conf", "--create-slot", "--slot", "standby", "--checkpoint", "fast", "--no-sync", "--no-manifest"),
		command(ctx, "cp", "-p", filepath.Join(from, "password"), to),
		sameOwner(filepath.Join(from, "data"), filepath.Join(to, "data")),
	); err != nil {
		return nil, err
	}
	standby, err := localpg.Start(ctx, localpg.Config{Dir: c.home(c.generation + 1), Settings: serverSettings})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		c.await(ctx, 2*time.Minute, `SELECT count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming'`),
		c.query(ctx, `ALTER SYSTEM SET synchronous_standby_names = '*'`),
		c.query(ctx, `SELECT pg_reload_conf()`),
		c.await(ctx, time.Minute, `SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'`),
	); err != nil {
		return nil, errors.Join(err, standby.Stop())
	}
	// Sessions take up the setting one by one. After that, a commit that waits brings all earlier ones along.
	pause(ctx, time.Second)
	if err := c.query(ctx, `INSERT INTO orders VALUES (0)`); err != nil {
		return nil, errors.Join(err, standby.Stop())
	}
	return standby, nil
}

// replacePrimary crashes the primary for good. Its successor is read-only until promote.
func (c *cluster) replacePrimary(standby *localpg.Server) error {
	err := errors.Join(c.primary.Crash(), c.primary.Stop(), os.RemoveAll(c.home(c.generation)))
	c.primary = standby
	c.generation++
	return errors.Join(err, c.announce())
}

func (c *cluster) promote(ctx context.Context) error {
	return errors.Join(c.query(ctx, `SELECT pg_promote(false)`), c.await(ctx, 2*time.Minute, `SELECT NOT pg_is_in_recovery()`))
}

// sameOwner gives the tree at path to the owner of model. They differ when root runs the harness.
func sameOwner(model, path string) error {
	info, err := os.Stat(model)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return filepath.WalkDir(path, func(name string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(name, int(owner.Uid), int(owner.Gid)))
	})
}

func command(ctx context.Context, name string, args ...string) error {
	if output, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(name), err, output)
	}
	return nil
}
