-- An action on many dead letters has an entry for each, and those share their scope. The filter is
--   queue, action, job_id, before   as their columns; the action "repair" is a replay with a new payload
--   fold                            of such entries in a row, list only the first
--   like                            list only those of the same action as this entry
--   id                              list only this entry, with its old payload whole
CREATE OR REPLACE FUNCTION stint._list_audit(filter jsonb, most integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    of_queue text := filter ->> 'queue';
    of_action text := filter ->> 'action';
    of_job bigint := filter -> 'job_id';
    of_id bigint := filter -> 'id';
    before_id bigint := filter -> 'before';
    fold boolean := filter ? 'fold';
    model stint.audit_log;
BEGIN
    SELECT * INTO model FROM stint.audit_log AS a WHERE a.id = (filter -> 'like')::bigint;
    RETURN (
        SELECT coalesce(json_agg(e), '[]') FROM (
            SELECT a.id, a.at, a.actor, a.application, a.action, a.queue, a.job_id, a.note, a.batch,
                   coalesce(a.details - 'old_payload', '{}') AS details,
                   CASE WHEN of_id IS NULL AND length(p.text) > 1000 THEN left(p.text, 999) || chr(8230)
                        ELSE p.text END AS old_payload
            FROM (SELECT l.*, (l.details -> 'scope' ->> 'count')::integer AS batch,
                         (l.action, l.note, l.details -> 'scope') IS NOT DISTINCT FROM
                             (lag(l.action) OVER newer, lag(l.note) OVER newer, lag(l.details -> 'scope') OVER newer)
                             AS repeats
                  FROM stint.audit_log AS l
                  WHERE (of_queue IS NULL OR l.queue = of_queue) AND (of_job IS NULL OR l.job_id = of_job)
                    AND (of_action IS NULL OR l.action = of_action
                         OR of_action = 'repair' AND l.action = 'replay' AND l.details ? 'old_payload')
                    AND (of_id IS NULL OR l.id = of_id) AND (before_id IS NULL OR l.id <= before_id)
                    AND (NOT filter ? 'like' OR l.id <= model.id AND l.action = model.action
                         AND l.note IS NOT DISTINCT FROM model.note AND l.details -> 'scope' = model.details -> 'scope')
                  WINDOW newer AS (ORDER BY l.id DESC)) AS a,
            LATERAL (SELECT (a.details -> 'old_payload')::text) AS p (text)
            WHERE a.id IS DISTINCT FROM before_id AND (fold AND a.repeats AND a.batch > 1) IS NOT TRUE
            ORDER BY a.id DESC LIMIT most) AS e);
END
$$;

COMMENT ON FUNCTION stint._list_audit IS 'A page of the audit log, newest first. Access: reader.';
