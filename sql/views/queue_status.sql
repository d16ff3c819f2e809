CREATE OR REPLACE VIEW stint.queue_status AS
WITH clock AS (
    SELECT t.now, t.since, date_part('epoch', t.now - t.since) / 60 AS minutes
    FROM (SELECT statement_timestamp() AS now,
                 date_trunc('minute', statement_timestamp()) - interval '4 minutes' AS since) AS t
), live AS MATERIALIZED (
    SELECT j.* FROM clock AS c, stint._count_live(c.now, c.since) AS j
), dead AS MATERIALIZED (
    SELECT d.* FROM stint._count_dead() AS d
), waiting AS MATERIALIZED (
    SELECT w.* FROM stint._count_waiting() AS w
), recent AS MATERIALIZED (
    SELECT s.queue, sum(s.arrived)::double precision AS arrived, sum(s.succeeded)::double precision AS succeeded,
           sum(s.retried)::double precision AS retried, sum(s.died)::double precision AS died,
           max(s.largest_payload) AS largest_payload,
           stint._percentiles(array_agg(s.wait)) AS wait, stint._percentiles(array_agg(s.run)) AS run,
           stint._percentiles(array_agg(s.completion)) AS completion
    -- The clock's "since" again: a value that the planner cannot see would make it read the whole week.
    FROM stint._statistics AS s
    WHERE s.period = 'minute' AND s.at >= date_trunc('minute', statement_timestamp()) - interval '4 minutes'
    GROUP BY s.queue
), staff AS MATERIALIZED (
    SELECT n.queue, count(*)::integer AS workers
    FROM stint.workers AS w, unnest(w.queues) AS n (queue) WHERE w.expires_at > statement_timestamp()
    GROUP BY n.queue
), held AS MATERIALIZED (
    SELECT t.queue, count(*) FILTER (WHERE t.paused) AS paused, count(t.opened_at) AS broken
    FROM stint.tenant_status AS t GROUP BY t.queue
), counts AS (
    SELECT coalesce(l.queue, d.queue, w.queue) COLLATE "C" AS queue, coalesce(w.waiting, 0) AS waiting,
           coalesce(l.ready, 0) AS ready, coalesce(l.in_line, 0) AS in_line,
           coalesce(l.scheduled, 0) AS scheduled, coalesce(l.running, 0) AS running, coalesce(d.dead, 0) AS dead,
           coalesce(l.arrived, 0) AS arrived, l.oldest_due_at, l.largest_payload, d.holds_line,
           coalesce(l.suspect_ids, '{}') AS suspect_ids,
           l.estimated || CASE WHEN d.estimated THEN ARRAY['dead'] ELSE '{}' END
                       || CASE WHEN w.estimated THEN ARRAY['waiting'] ELSE '{}' END AS estimated
    FROM live AS l FULL JOIN dead AS d ON d.queue = l.queue
    FULL JOIN waiting AS w ON w.queue = coalesce(l.queue, d.queue)
)
SELECT n.queue, q.guarantee, q.owner, coalesce(q.paused, false) AS paused,
       n.ready, n.in_line, n.scheduled, n.running, n.dead,
       CASE WHEN n.oldest_due_at IS NOT NULL
            THEN greatest(date_part('epoch', c.now - n.oldest_due_at), 0) END AS oldest_ready_seconds,
       (n.arrived + coalesce(r.arrived, 0)) / c.minutes AS in_per_minute,
       coalesce(r.succeeded + r.died, 0) / c.minutes AS out_per_minute,
       coalesce(r.retried, 0) / c.minutes AS retried_per_minute,
       coalesce(r.died, 0) / c.minutes AS died_per_minute,
       (r.wait).p50 AS wait_p50_seconds, (r.wait).p99 AS wait_p99_seconds,
       (r.run).p50 AS run_p50_seconds, (r.run).p99 AS run_p99_seconds,
       (r.completion).p50 AS completion_p50_seconds, (r.completion).p99 AS completion_p99_seconds,
       greatest(n.largest_payload, r.largest_payload, 0) AS largest_payload_bytes,
       coalesce(s.workers, 0) AS workers,
       array_remove(ARRAY[
           CASE WHEN q.paused THEN 'paused' END,
           CASE WHEN s.workers IS NULL AND n.ready + n.running > 0 THEN 'no_worker' END]
           || CASE WHEN s.workers > 0 AND NOT q.paused AND n.ready > n.in_line THEN stint._limits_reached(
                  n.queue, n.ready - n.in_line,
                  sum(n.running) OVER (PARTITION BY coalesce('group ' || q.limit_group, 'queue ' || n.queue))::bigint,
                  c.now) END
           || ARRAY[
           CASE WHEN cardinality(n.suspect_ids) > 1 AND n.ready > n.in_line THEN 'suspects' END,
           CASE WHEN h.paused > 0 THEN 'tenant_paused' END,
           CASE WHEN h.broken > 0 THEN 'breaker_open' END,
           CASE WHEN n.in_line > 0 THEN 'in_line' END,
           CASE WHEN n.holds_line THEN 'line_held' END,
           CASE WHEN n.waiting + n.ready + n.scheduled + n.running >= q.max_depth THEN 'max_depth' END],
           NULL) AS held_by,
       n.estimated, cardinality(n.suspect_ids)::bigint AS suspects, n.suspect_ids[:10] AS suspect_ids,
       n.waiting, coalesce(h.paused, 0) AS paused_tenants, coalesce(h.broken, 0) AS open_breakers
FROM counts AS n
CROSS JOIN clock AS c
LEFT JOIN stint.queues AS q ON q.name = n.queue
LEFT JOIN held AS h ON h.queue = n.queue
LEFT JOIN recent AS r ON r.queue = n.queue
LEFT JOIN staff AS s ON s.queue = n.queue;

COMMENT ON VIEW stint.queue_status IS
    'Each queue that has settings, live jobs or dead letters, at a bounded cost. '
    'Rates and percentiles cover this minute and the four before. Access: reader.';
COMMENT ON COLUMN stint.queue_status.queue IS 'The queue''s name.';
COMMENT ON COLUMN stint.queue_status.guarantee IS 'That of the handler that last started; null if none ever has.';
COMMENT ON COLUMN stint.queue_status.owner IS 'Who answers for its dead letters.';
COMMENT ON COLUMN stint.queue_status.paused IS 'No job starts while this is true.';
COMMENT ON COLUMN stint.queue_status.ready IS 'Jobs that are due and that no worker holds.';
COMMENT ON COLUMN stint.queue_status.in_line IS
    'Those of the ready jobs that workers have set aside until their ordering key''s turn.';
COMMENT ON COLUMN stint.queue_status.scheduled IS 'Jobs that are not due yet, retries included.';
COMMENT ON COLUMN stint.queue_status.running IS 'Jobs that a worker holds.';
COMMENT ON COLUMN stint.queue_status.dead IS 'Dead letters.';
COMMENT ON COLUMN stint.queue_status.oldest_ready_seconds IS
    'How long the oldest ready job has been due; null if none is ready.';
COMMENT ON COLUMN stint.queue_status.in_per_minute IS
    'Jobs that came due for their first attempt: when enqueued or replayed, or at their run_at.';
COMMENT ON COLUMN stint.queue_status.out_per_minute IS 'Jobs that succeeded or died.';
COMMENT ON COLUMN stint.queue_status.retried_per_minute IS 'Attempts that failed and are to be tried again.';
COMMENT ON COLUMN stint.queue_status.died_per_minute IS 'Jobs that became dead letters.';
COMMENT ON COLUMN stint.queue_status.wait_p50_seconds IS
    'The median time from due to started. '
    'Like each percentile it is rounded up, by at most a quarter, and null if no attempt ended.';
COMMENT ON COLUMN stint.queue_status.wait_p99_seconds IS 'The 99th percentile of the time from due to started.';
COMMENT ON COLUMN stint.queue_status.run_p50_seconds IS 'The median time that an attempt ran.';
COMMENT ON COLUMN stint.queue_status.run_p99_seconds IS 'The 99th percentile of the time that an attempt ran.';
COMMENT ON COLUMN stint.queue_status.completion_p50_seconds IS 'The median time from enqueue to success.';
COMMENT ON COLUMN stint.queue_status.completion_p99_seconds IS
    'The 99th percentile of the time from enqueue to success.';
COMMENT ON COLUMN stint.queue_status.largest_payload_bytes IS
    'The largest payload among the jobs counted and the attempts that ended.';
COMMENT ON COLUMN stint.queue_status.workers IS 'Live workers that have a handler for the queue.';
COMMENT ON COLUMN stint.queue_status.held_by IS
    'Why jobs wait: paused, no_worker, slots_full, max_running, max_running_per_tenant, rate, tenant_limit, suspects, '
    'tenant_paused, breaker_open, in_line or line_held (by a dead letter); and max_depth if enqueue is refused.';
COMMENT ON COLUMN stint.queue_status.estimated IS
    'The columns whose value is an estimate, since there were too many jobs to count.';
COMMENT ON COLUMN stint.queue_status.suspects IS
    'Live jobs with two or more crashes. A worker runs one at a time, to find the job that kills its process.';
COMMENT ON COLUMN stint.queue_status.suspect_ids IS 'The ten lowest ids among them.';
COMMENT ON COLUMN stint.queue_status.waiting IS 'Jobs that wait for other jobs.';
COMMENT ON COLUMN stint.queue_status.paused_tenants IS 'Tenants that are paused.';
COMMENT ON COLUMN stint.queue_status.open_breakers IS
    'Tenants whose breaker is open. Jobs with no tenant count as one.';
