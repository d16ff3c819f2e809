-- A correlation id that is a job's own id is not stored, so a number is also looked up as an id.
CREATE OR REPLACE FUNCTION stint._trace(of_id bigint, of_correlation text, most integer) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    correlation text := coalesce((SELECT j.correlation_id FROM stint.all_jobs AS j WHERE j.id = of_id), of_correlation);
    origin bigint := CASE WHEN correlation ~ '^[1-9][0-9]{0,17}$' THEN correlation::bigint END;
    ids bigint[];
BEGIN
    ids := ARRAY(
        SELECT f.id FROM (
            SELECT j.id FROM stint.all_jobs AS j WHERE j.id IN (of_id, origin) AND j.correlation_id = correlation
            UNION (SELECT j.id FROM stint.jobs AS j
                   WHERE j.correlation_id IN (correlation, of_correlation) LIMIT most + 1)
            UNION (SELECT d.id FROM stint.dead_letters AS d
                   WHERE d.correlation_id IN (correlation, of_correlation) LIMIT most + 1)
            UNION (SELECT l.id FROM stint.finished_jobs AS l
                   WHERE l.correlation_id IN (correlation, of_correlation) LIMIT most + 1)) AS f
        ORDER BY f.id <> of_id, f.id LIMIT most + 1);

    RETURN jsonb_build_object(
        'correlation_id', correlation, 'now', statement_timestamp(), 'truncated', cardinality(ids) > most,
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
