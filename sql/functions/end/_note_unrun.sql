CREATE OR REPLACE FUNCTION stint._note_unrun(ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
BEGIN
    WITH expired AS MATERIALIZED (
        SELECT f.queue, f.finished_at, f.attempts, f.state,
               least(greatest(f.run_at, f.created_at), f.finished_at) AS due_at
        FROM stint.finished_jobs AS f WHERE f.id = ANY (ids)
    )
    -- Like an attempt, a job counts in for the minute when it came due, and out for the one when it ended.
    INSERT INTO stint._expiry_counts (queue, at, arrived, due_again, expired, cancelled)
    SELECT e.queue, date_trunc('minute', c.at), count(*) FILTER (WHERE NOT c.ended AND e.attempts = 0),
           count(*) FILTER (WHERE NOT c.ended AND e.attempts > 0),
           count(*) FILTER (WHERE c.ended AND e.state = 'expired'),
           count(*) FILTER (WHERE c.ended AND e.state = 'cancelled')
    FROM expired AS e, LATERAL (VALUES (e.due_at, false), (e.finished_at, true)) AS c (at, ended)
    GROUP BY 1, 2;
END
$$;

COMMENT ON FUNCTION stint._note_unrun IS
    'Records for the statistics jobs that have just expired, or have been cancelled while they were due.';
