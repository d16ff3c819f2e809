-- A correlation id that is a job's own id is not stored, so a number is also looked up as an id. The blockers of the
-- job asked for are traced with it, whatever their correlation ids.
--
-- Where a queue has over 50 of the jobs, they are summed up by state. Only its first 5 dead letters are told in full.
CREATE OR REPLACE FUNCTION stint._trace(of_id bigint, of_correlation text, most integer) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    most_counted constant integer := 20000;
    correlation text := coalesce((SELECT j.correlation_id FROM stint.all_jobs AS j WHERE j.id = of_id), of_correlation);
    origin bigint := CASE WHEN correlation ~ '^[1-9][0-9]{0,17}$' THEN correlation::bigint END;
    related bigint[];
    ids bigint[];
    groups jsonb;
BEGIN
    related := ARRAY(
        SELECT f.id FROM (
            SELECT j.id FROM stint.all_jobs AS j WHERE j.id IN (of_id, origin) AND j.correlation_id = correlation
            UNION (SELECT j.id FROM stint._live_jobs AS j WHERE j.correlation_id = correlation LIMIT most_counted + 1)
            UNION (SELECT d.id FROM stint.dead_letters AS d WHERE d.correlation_id = correlation LIMIT most_counted + 1)
            UNION (SELECT l.id FROM stint.finished_jobs AS l
                   WHERE l.correlation_id = correlation LIMIT most_counted + 1)
            UNION (SELECT e.blocker_id FROM stint._blockers AS e WHERE e.job_id = of_id LIMIT most_counted + 1)) AS f
        ORDER BY f.id <> of_id, f.id LIMIT most_counted + 1);

    WITH found AS MATERIALIZED (
        SELECT j.id, j.queue, j.state, j.created_at, j.finished_at,
               count(*) OVER (PARTITION BY j.queue) > 50 AND j.id <> of_id
               AND (j.state <> 'dead' OR row_number() OVER (PARTITION BY j.queue, j.state ORDER BY j.id) > 5) AS summed
        FROM stint.all_jobs AS j WHERE j.id = ANY (related[:most_counted])
    )
    SELECT ARRAY(SELECT f.id FROM found AS f WHERE NOT f.summed ORDER BY f.id <> of_id, f.id LIMIT most + 1),
           (SELECT coalesce(jsonb_agg(g ORDER BY g.first_enqueued_at, g.queue, g.state), '[]') FROM (
               SELECT f.queue, f.state, count(*) AS jobs, min(f.created_at) AS first_enqueued_at,
                      max(f.finished_at) AS last_ended_at
               FROM found AS f WHERE f.summed GROUP BY 1, 2) AS g)
    INTO ids, groups;

    RETURN jsonb_build_object(
        'correlation_id', correlation, 'now', statement_timestamp(), 'groups', groups,
        'truncated', cardinality(ids) > most OR cardinality(related) > most_counted,
        'jobs', ARRAY(
            SELECT to_jsonb(t) FROM (
                SELECT j.id, j.queue, j.state, j.attempts, j.reason, j.errors,
                       j.created_at, j.run_at, j.started_at, j.finished_at,
                       j.worker, j.producer, j.possible_duplicate,
                       CASE WHEN length(j.result::text) > 200 THEN left(j.result::text, 199) || chr(8230)
                            ELSE j.result::text END AS result_text,
                       ARRAY(SELECT jsonb_build_object('at', a.at, 'action', a.action, 'actor', a.actor,
                                                       'note', a.note, 'reason', a.details -> 'reason')
                             FROM stint.audit_log AS a WHERE a.job_id = j.id ORDER BY a.id) AS audit
                FROM stint.all_jobs AS j WHERE j.id = ANY (ids[:most])) AS t
            ORDER BY t.id));
END
$$;

COMMENT ON FUNCTION stint._trace IS
    'The jobs that share a job''s correlation id, or have the one given, '
    'each with its audit entries and without its payload. Access: reader.';
