CREATE OR REPLACE FUNCTION stint._track_follow_up(dead_id bigint, of_queue text, correlation text) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
BEGIN
    INSERT INTO stint._follow_ups (job_id, follow_up_id, queue)
    SELECT dead_id, f.id, of_queue FROM (
        SELECT j.id FROM stint.jobs AS j
        WHERE j.correlation_id = correlation AND j._follow_up AND j.payload -> 'job_id' = to_jsonb(dead_id)
        UNION ALL
        SELECT e.id FROM stint.finished_jobs AS e
        WHERE e.correlation_id = correlation AND e.producer = 'stint' AND e.payload -> 'job_id' = to_jsonb(dead_id)
          AND e.state = 'succeeded') AS f
    WHERE (SELECT q.on_dead FROM stint.queues AS q WHERE q.name = of_queue) IS NOT NULL
    LIMIT 1
    ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._track_follow_up IS
    'Looks for the follow-up of a dead letter that is not _tracked or was discarded, and records it.';
