-- A claim marks the jobs of a tenant that has failures, and their success forgets those: see stint._close_breakers.
-- Other jobs' acknowledgements know nothing of breakers. So before one opens, the queue's latest history is searched
-- for a job that was claimed before the first failure, and has succeeded since.
CREATE OR REPLACE FUNCTION stint._count_failure(j stint.jobs, verdict jsonb) RETURNS jsonb
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    of_tenant text := coalesce(j.tenant, '');
    reason text := coalesce(verdict ->> 'reason', 'exhausted');
    settings stint.queues;
    failed bigint[];
    times timestamptz[];
    succeeded_at timestamptz;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = j.queue;
    -- The other endings say nothing about whether the tenant's jobs can be done.
    IF settings.break_after IS NULL OR verdict ? 'discard' OR reason NOT IN ('exhausted', 'outcome_unknown') THEN
        RETURN verdict;
    END IF;

    SELECT array_agg(f.job_id ORDER BY f.id), array_agg(f.at ORDER BY f.id) INTO failed, times
    FROM stint._failures AS f WHERE f.queue = j.queue AND f.tenant = of_tenant;
    IF times[settings.break_after] IS NULL AND (j.id = ANY (failed)) IS NOT TRUE THEN
        INSERT INTO stint._failures AS f (job_id, queue, tenant) VALUES (j.id, j.queue, of_tenant)
        RETURNING times || f.at INTO times;
        SELECT h.finished_at INTO succeeded_at
        FROM (SELECT f.finished_at, f.state, f.tenant FROM stint.finished_jobs AS f
              WHERE cardinality(times) = settings.break_after AND f.queue = j.queue AND f.finished_at > times[1]
              ORDER BY f.finished_at DESC LIMIT 5000) AS h
        WHERE h.state = 'succeeded' AND coalesce(h.tenant, '') = of_tenant LIMIT 1;
        IF FOUND THEN
            DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
                SELECT l.ctid FROM stint._failures AS l
                WHERE l.queue = j.queue AND l.tenant = of_tenant AND l.at < succeeded_at FOR UPDATE SKIP LOCKED));
            RETURN verdict;
        END IF;
    END IF;
    -- The delay puts the job behind the tenant's others, so that a different one is tried next.
    RETURN CASE WHEN reason = 'exhausted' AND clock_timestamp() < times[settings.break_after] + settings.break_grace
                THEN '{"delay_us": 1000000}' || (verdict - '{charge, reason}'::text[]) ELSE verdict END;
END
$$;

COMMENT ON FUNCTION stint._count_failure IS
    'Counts a failure toward its tenant''s breaker. Returns the verdict, uncharged if the breaker is open.';
