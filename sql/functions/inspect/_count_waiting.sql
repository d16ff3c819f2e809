-- Bounded in the same way as stint._count_live.
CREATE OR REPLACE FUNCTION stint._count_waiting() RETURNS TABLE (queue text, waiting bigint, estimated boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    share double precision := stint._sample_share('stint._waiting_jobs');
    allowance integer := 10000;
    sampled jsonb;
BEGIN
    queue := '';
    LOOP
        queue := (SELECT min(w.queue) FROM stint._waiting_jobs AS w WHERE w.queue > queue);
        EXIT WHEN queue IS NULL;
        waiting := (SELECT count(*)
                    FROM (SELECT FROM stint._waiting_jobs AS w WHERE w.queue = queue LIMIT allowance + 1) AS w);
        estimated := waiting > allowance AND share < 1;
        IF waiting > allowance THEN
            sampled := coalesce(sampled, (
                SELECT jsonb_object_agg(s.queue, s.jobs) FROM (
                    SELECT w.queue, count(*) AS jobs
                    FROM stint._waiting_jobs AS w TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
                    GROUP BY w.queue) AS s), '{}');
            waiting := greatest(waiting, (sampled -> queue)::bigint / share);
        END IF;
        allowance := greatest(allowance - least(waiting, allowance / 2), 100);
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._count_waiting IS
    'Counts or estimates each queue''s waiting jobs, for stint.queue_status. Access: reader.';
