CREATE OR REPLACE VIEW stint.tenant_status AS
SELECT s.queue, s.tenant, bool_or(s.paused) AS paused, min(s.max_running) AS max_running, min(s.rate) AS rate,
       min(s.burst) AS burst, count(s.failed_at) AS failures,
       (array_agg(s.failed_at ORDER BY s.id))[min(s.break_after)] AS opened_at
FROM (SELECT t.queue, t.name AS tenant, t.paused, t.max_running, t.rate, t.burst,
             NULL::bigint AS id, NULL::timestamptz AS failed_at, NULL::integer AS break_after
      FROM stint.tenants AS t
      UNION ALL
      SELECT f.queue, f.tenant, false AS paused, NULL, NULL, NULL, f.id, f.at, q.break_after
      FROM stint._failures AS f JOIN stint.queues AS q ON q.name = f.queue WHERE q.break_after IS NOT NULL) AS s
GROUP BY s.queue, s.tenant;

COMMENT ON VIEW stint.tenant_status IS
    'Each tenant of a queue that has settings of its own, or failures toward its breaker. Access: reader, worker.';
COMMENT ON COLUMN stint.tenant_status.queue IS 'The queue''s name.';
COMMENT ON COLUMN stint.tenant_status.tenant IS 'The tenant''s name; empty for the jobs that have none.';
COMMENT ON COLUMN stint.tenant_status.paused IS 'None of its jobs starts while this is true.';
COMMENT ON COLUMN stint.tenant_status.max_running IS 'Its own limit, if it has one.';
COMMENT ON COLUMN stint.tenant_status.rate IS 'Its own limit, if it has one.';
COMMENT ON COLUMN stint.tenant_status.burst IS 'Its own, if it has one.';
COMMENT ON COLUMN stint.tenant_status.failures IS 'How many different jobs have failed in a row, up to break_after.';
COMMENT ON COLUMN stint.tenant_status.opened_at IS 'When its breaker opened; null if it is closed.';
