CREATE OR REPLACE FUNCTION stint._count_failure(j stint.jobs, verdict jsonb) RETURNS jsonb
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    of_tenant text := coalesce(j.tenant, '');
    reason text := coalesce(verdict ->> 'reason', 'exhausted');
    settings stint.queues;
    opened_at timestamptz;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = j.queue;
    -- The other endings say nothing about whether the tenant's jobs can be done.
    IF settings.break_after IS NULL OR verdict ? 'discard' OR reason NOT IN ('exhausted', 'outcome_unknown')
       OR (verdict ->> 'kind' IN ('error', 'timeout', 'panic')) IS NOT TRUE THEN
        RETURN verdict;
    END IF;

    opened_at := stint._opened_at(j.queue, of_tenant, settings.break_after);
    IF opened_at IS NULL THEN
        INSERT INTO stint._failures (job_id, queue, tenant) SELECT j.id, j.queue, of_tenant
        WHERE NOT EXISTS (SELECT FROM stint._failures AS f
                          WHERE f.queue = j.queue AND f.tenant = of_tenant AND f.job_id = j.id);
        opened_at := stint._opened_at(j.queue, of_tenant, settings.break_after);
    END IF;
    -- The delay puts the job behind the tenant's others, so that a different one is tried next.
    RETURN CASE WHEN reason = 'exhausted' AND clock_timestamp() < opened_at + settings.break_grace
                THEN '{"delay_us": 1000000}' || (verdict - '{charge, reason}'::text[]) ELSE verdict END;
END
$$;

COMMENT ON FUNCTION stint._count_failure IS
    'Counts a failure toward its tenant''s breaker. Returns the verdict, uncharged if the breaker is open.';
