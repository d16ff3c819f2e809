ALTER TABLE stint.workers
    ADD COLUMN _spared_until      timestamptz,
    ADD COLUMN _server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time(),
    ADD COLUMN _restart_seen_at   timestamptz;

COMMENT ON COLUMN stint.workers._spared_until IS 'A lock kept it from renewing a lease, so none runs out before this.';
COMMENT ON COLUMN stint.workers._server_started_at IS 'When the server that took its latest heartbeat had started.';
COMMENT ON COLUMN stint.workers._restart_seen_at IS 'Its first heartbeat after the latest restart or failover.';
