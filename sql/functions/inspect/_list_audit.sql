CREATE OR REPLACE FUNCTION stint._list_audit(
    of_queue text, of_action text, of_job bigint, before_id bigint, most integer
) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(e ORDER BY e.id DESC), '[]') FROM (
            SELECT a.id, a.at, a.actor, a.application, a.action, a.queue, a.job_id, a.note,
                   coalesce(a.details - 'old_payload', '{}') AS details,
                   left((a.details -> 'old_payload')::text, 1000) AS old_payload
            FROM stint.audit_log AS a
            WHERE (of_queue = '' OR a.queue = of_queue) AND (of_action = '' OR a.action = of_action)
              AND (of_job = 0 OR a.job_id = of_job) AND (before_id = 0 OR a.id < before_id)
            ORDER BY a.id DESC LIMIT most) AS e);
END
$$;

COMMENT ON FUNCTION stint._list_audit IS
    'A page of the audit log, newest first. An empty or zero argument matches all. Access: reader.';
