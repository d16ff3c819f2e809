-- batch is an array of rows of stint._statistics without their period. One with no "at" is about
-- the attempts that ended age_us ago.
CREATE OR REPLACE FUNCTION stint._record_statistics(from_source bigint, batch_number bigint, age_us bigint, batch jsonb)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET TimeZone = 'UTC'
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    INSERT INTO stint._flushes AS f (source, number, at) VALUES (from_source, batch_number, now)
    ON CONFLICT (source) DO UPDATE SET number = excluded.number, at = excluded.at WHERE f.number < excluded.number;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    INSERT INTO stint._statistics AS s (
        period, at, queue, arrived, due_again, succeeded, retried, died, leases_lost, possible_duplicates,
        discarded, largest_payload, wait, run, completion)
    SELECT p.period, p.at, r.queue, sum(r.arrived), sum(r.due_again), sum(r.succeeded), sum(r.retried), sum(r.died),
           sum(r.leases_lost), sum(r.possible_duplicates), coalesce(sum(r.discarded), 0), max(r.largest_payload),
           -- Only the one row of each queue that has no "at" has histograms.
           jsonb_agg(r.wait) FILTER (WHERE r.at IS NULL AND r.wait IS NOT NULL) -> 0,
           jsonb_agg(r.run) FILTER (WHERE r.at IS NULL AND r.run IS NOT NULL) -> 0,
           jsonb_agg(r.completion) FILTER (WHERE r.at IS NULL AND r.completion IS NOT NULL) -> 0
    FROM jsonb_populate_recordset(NULL::stint._statistics, batch) AS r,
         least(r.at, now - age_us * interval '1 microsecond') AS moment,
         LATERAL (VALUES ('minute', date_trunc('minute', moment)), ('hour', date_trunc('hour', moment)),
                         ('ever', 'epoch')) AS p (period, at)
    WHERE p.period = 'ever' OR moment > now - interval '7 days'
    GROUP BY p.period, p.at, r.queue
    -- Every worker locks the rows in one order.
    ORDER BY p.period, p.at, r.queue
    ON CONFLICT (period, at, queue) DO UPDATE
    SET arrived = s.arrived + excluded.arrived,
        due_again = s.due_again + excluded.due_again,
        succeeded = s.succeeded + excluded.succeeded,
        retried = s.retried + excluded.retried,
        died = s.died + excluded.died,
        discarded = s.discarded + excluded.discarded,
        leases_lost = s.leases_lost + excluded.leases_lost,
        possible_duplicates = s.possible_duplicates + excluded.possible_duplicates,
        largest_payload = greatest(s.largest_payload, excluded.largest_payload),
        wait = stint._add_histograms(s.wait, excluded.wait),
        run = stint._add_histograms(s.run, excluded.run),
        completion = stint._add_histograms(s.completion, excluded.completion);

    -- Other workers wait for these rows, and a count is not worth a wait for the disk.
    PERFORM set_config('synchronous_commit', 'off', true);
END
$$;

COMMENT ON FUNCTION stint._record_statistics IS
    'Adds a worker''s counts to the statistics, unless that batch was added before. Access: worker.';
