CREATE OR REPLACE FUNCTION stint._finish_erasure(run stint.bulk_runs) RETURNS bigint
LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan
AS $$
DECLARE
    of_tenant text := run.filter ->> 'tenant';
    of_queue text := run.filter ->> 'queue';
    whole boolean := stint._is_whole_tenant(run.filter);
    -- The jobs of which only a key, or a copy for a waiter, is left.
    remains bigint[] := ARRAY(
        SELECT o.job_id FROM stint._outcomes AS o
        WHERE whole AND o.tenant = of_tenant AND o.queue = coalesce(of_queue, o.queue)
        UNION SELECT c.job_id FROM stint._blocker_outcomes AS c
        WHERE whole AND c.tenant = of_tenant AND c.queue = coalesce(of_queue, c.queue)
          AND NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = c.job_id));
BEGIN
    PERFORM stint._unquote(ARRAY(
        SELECT f.id FROM stint._quoting_follow_ups(NULL) AS f WHERE f.job_id IN (
            SELECT to_jsonb(unnest(p.ids)) FROM stint._bulk_parts AS p WHERE p.run_id = run.id
            UNION ALL SELECT to_jsonb(unnest(remains)))));
    -- Plans of the same erasure that were never confirmed have its filter too.
    DELETE FROM stint._bulk_parts AS p USING stint.bulk_runs AS r
    WHERE p.run_id = r.id AND r.id <> run.id AND r.started_at IS NULL AND r.filter = run.filter;
    DELETE FROM stint.bulk_runs AS r WHERE r.id <> run.id AND r.started_at IS NULL AND r.filter = run.filter;
    IF NOT whole THEN
        RETURN 0;
    END IF;

    PERFORM stint._erase(remains);
    PERFORM stint._purge(remains);
    DELETE FROM stint._turns AS t WHERE t.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._turns AS l WHERE l.ordering_key <> ''
          AND NOT EXISTS (SELECT FROM stint.jobs AS j WHERE j.queue = l.queue AND j.ordering_key = l.ordering_key)
        FOR UPDATE SKIP LOCKED));
    DELETE FROM stint.tenants AS t WHERE t.name = of_tenant AND t.queue = coalesce(of_queue, t.queue);
    DELETE FROM stint._failures AS f WHERE f.tenant = of_tenant AND f.queue = coalesce(of_queue, f.queue);
    PERFORM pg_advisory_xact_lock(1937008948, hashtext(s.queue)) FROM stint._tenant_states AS s
    WHERE s.tenant = of_tenant AND s.queue = coalesce(of_queue, s.queue);
    DELETE FROM stint._tenant_states AS s WHERE s.tenant = of_tenant AND s.queue = coalesce(of_queue, s.queue);

    IF of_queue IS NULL THEN
        UPDATE stint.bulk_runs AS r SET filter = NULL, _key = NULL
        WHERE r.id <> run.id AND r.filter ->> 'tenant' = of_tenant
          AND (r.action <> 'erase' OR r.finished_at IS NOT NULL);
        UPDATE stint.audit_log AS a SET details = a.details - '{tenant, filter}'::text[]
        WHERE of_tenant IN (a.details ->> 'tenant', a.details #>> '{filter,tenant}');
    END IF;
    RETURN (SELECT count(*) FROM stint._matching(run.filter));
END
$$;

COMMENT ON FUNCTION stint._finish_erasure IS
    'Scrubs the copies that only a scan finds, and for a whole tenant all else that names it. '
    'Returns how many jobs that tenant has had since the plan.';
