-- This reaches the jobs that no claim picks: those that are paused, limited, parked or backing off, or have no
-- worker. The latest expiries come first, so that a million in one queue do not put off those of the others.
CREATE OR REPLACE FUNCTION stint._expire_due(budget interval) RETURNS integer
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    due CURSOR FOR SELECT x.job_id FROM stint._expiries AS x WHERE x.expires_at <= now ORDER BY x.expires_at DESC;
    next_id bigint;
    batch bigint[];
    remaining integer;
    ended integer;
    total integer := 0;
BEGIN
    OPEN due;
    LOOP
        batch := '{}';
        WHILE cardinality(batch) < 500 LOOP
            FETCH due INTO next_id;
            EXIT WHEN NOT FOUND;
            batch := batch || next_id;
        END LOOP;
        EXIT WHEN batch = '{}';

        -- Large payloads take several calls.
        remaining := cardinality(batch);
        LOOP
            ended := stint._expire(batch);
            total := total + ended;
            remaining := remaining - ended;
            EXIT WHEN remaining = 0 OR ended = 0 OR clock_timestamp() >= now + budget;
        END LOOP;
        -- A debounce has taken the expiry away, or someone has deleted the job by hand.
        DELETE FROM stint._expiries AS x WHERE remaining > 0 AND x.job_id = ANY (ARRAY(
            SELECT l.job_id FROM stint._expiries AS l
            WHERE l.job_id = ANY (batch) AND (l.expires_at <= now) IS TRUE
              AND (SELECT j.options ? 'expires_at' FROM stint._live_jobs AS j WHERE j.id = l.job_id) IS NOT TRUE
            FOR UPDATE SKIP LOCKED));
        EXIT WHEN clock_timestamp() >= now + budget;
    END LOOP;
    CLOSE due;

    IF (SELECT true FROM stint._expiry_counts AS c ORDER BY c.id LIMIT 1) THEN
        PERFORM stint._record_unrun();
    END IF;
    RETURN total;
END
$$;

COMMENT ON FUNCTION stint._expire_due IS
    'Ends jobs of any queue that are past their expiry, for about as long as budget. Returns how many.';
