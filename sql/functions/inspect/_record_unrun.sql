CREATE OR REPLACE FUNCTION stint._record_unrun() RETURNS void
LANGUAGE plpgsql
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    WITH counts AS (DELETE FROM stint._expiry_counts RETURNING *)
    INSERT INTO stint._statistics AS s (
        period, at, queue, arrived, due_again, expired, cancelled, succeeded, retried, died, leases_lost,
        possible_duplicates, largest_payload)
    SELECT p.period, p.at, c.queue, sum(c.arrived), sum(c.due_again), sum(c.expired), sum(c.cancelled), 0, 0, 0, 0, 0, 0
    FROM counts AS c,
         LATERAL (VALUES ('minute', date_trunc('minute', c.at)), ('hour', date_trunc('hour', c.at)),
                         ('ever', 'epoch')) AS p (period, at)
    WHERE p.period = 'ever' OR c.at > now() - interval '7 days'
    GROUP BY p.period, p.at, c.queue
    -- In the order in which stint._record_statistics locks the rows.
    ORDER BY p.period, p.at, c.queue
    ON CONFLICT (period, at, queue) DO UPDATE
    SET arrived = s.arrived + excluded.arrived, due_again = s.due_again + excluded.due_again,
        expired = s.expired + excluded.expired, cancelled = s.cancelled + excluded.cancelled;
END
$$;

COMMENT ON FUNCTION stint._record_unrun IS
    'Adds what stint._note_unrun has noted since the last call to the statistics.';
