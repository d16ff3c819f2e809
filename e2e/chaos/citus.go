package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/stintq/stint/internal/localpg"
)

// recoveredSQL is true once no node has a prepared transaction, and so every effect is visible.
const recoveredSQL = `
SELECT recover_prepared_transactions() >= 0 AND bool_and(success AND result = '0')
FROM run_command_on_workers('SELECT count(*) FROM pg_prepared_xacts')`

func citusSettings(connections string) map[string]string {
	settings := maps.Clone(serverSettings)
	maps.Copy(settings, map[string]string{
		"shared_preload_libraries": "citus", "max_connections": connections, "max_prepared_transactions": "400", "shared_buffers": "128MB",
		"citus.node_conninfo": "sslmode=disable", "citus.shard_count": "4", "citus.recover_2pc_interval": "2s",
	})
	return settings
}

// startNode gives a server the coordinator's password, as Citus would do behind its back.
func startNode(ctx context.Context, dir, password string) (*localpg.Server, error) {
	config := localpg.Config{Dir: dir, Settings: citusSettings("250")}
	node, err := localpg.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(queryAt(ctx, node.URL(), fmt.Sprintf(`ALTER ROLE postgres PASSWORD '%s'`, password)), node.Stop(),
		os.WriteFile(filepath.Join(dir, "postgres", "password"), []byte(password), 0o600)); err != nil {
		return nil, err
	}
	return localpg.Start(ctx, config)
}

// addNodes makes the primary the coordinator of two new servers.
func (c *cluster) addNodes(ctx context.Context) error {
	password, _ := c.address.Load().User.Password()
	for i := range 2 {
		node, err := startNode(ctx, filepath.Join(c.dir, fmt.Sprint("node", i)), password)
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, node)
	}
	install := fmt.Sprintf(`INSERT INTO pg_dist_authinfo VALUES (0, 'postgres', 'password=%s')`, password)
	if err := c.query(ctx, `CREATE EXTENSION citus`); err != nil {
		return fmt.Errorf("%w: STINT_PG_BIN names the programs of a Postgres that has Citus", err)
	}
	err := errors.Join(c.query(ctx, install), c.query(ctx, `SELECT citus_set_coordinator_host('127.0.0.1', inet_server_port())`))
	for _, node := range c.nodes {
		address, parseErr := url.Parse(node.URL())
		if parseErr != nil {
			return parseErr
		}
		err = errors.Join(err,
			queryAt(ctx, node.URL(), `CREATE EXTENSION citus`), queryAt(ctx, node.URL(), install),
			c.query(ctx, fmt.Sprintf(`SELECT citus_add_node('127.0.0.1', %s)`, address.Port())))
	}
	return err
}

// distribute spreads the application's tables over the nodes. Those of stint stay on the coordinator.
func (c *cluster) distribute(ctx context.Context) error {
	return c.query(ctx, `INSERT INTO pg_dist_authinfo SELECT 0, 'app', authinfo FROM pg_dist_authinfo;
		SELECT create_distributed_table('orders', 'id'), create_distributed_table('ledger', 'job_id'),
		create_distributed_table('trail', 'flow_id')`)
}

func (h *harness) crashNode(ctx context.Context, random *rand.Rand) (bool, error) {
	h.serverMu.Lock()
	defer h.serverMu.Unlock()
	node := h.cluster.nodes[random.IntN(len(h.cluster.nodes))]
	inFlight := h.aim(ctx, nil)
	err := node.Crash()
	pause(ctx, between(random, 0, lease))
	return inFlight, errors.Join(err, node.Restart(ctx))
}

// moveShard has struck if the move went through. It gives way to a frozen worker's locks.
func (h *harness) moveShard(ctx context.Context, _ *rand.Rand) (bool, error) {
	h.serverMu.Lock()
	defer h.serverMu.Unlock()
	inFlight := h.aim(ctx, nil)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := h.cluster.query(ctx, `SET lock_timeout = '3s';
		SELECT citus_move_shard_placement(s.shardid, s.nodename, s.nodeport, n.nodename, n.nodeport, 'block_writes')
		FROM (SELECT * FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid) ORDER BY random() LIMIT 1) AS s
		JOIN pg_dist_node AS n ON n.groupid > 0 AND n.nodeport <> s.nodeport`)
	if err != nil {
		fmt.Fprintln(h.log, "shard move:", err)
	}
	return inFlight && err == nil, nil
}
