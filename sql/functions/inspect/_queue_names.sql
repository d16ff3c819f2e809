CREATE OR REPLACE FUNCTION stint._queue_names() RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE found (queue) AS (
            SELECT ''::text COLLATE "C"
            UNION ALL
            SELECT least((SELECT min(q.name) FROM stint.queues AS q WHERE q.name > f.queue),
                         (SELECT min(j.queue) FROM stint.jobs AS j WHERE j.queue > f.queue AND NOT j._parked),
                         (SELECT min(w.queue) FROM stint._waiting_jobs AS w WHERE w.queue > f.queue),
                         (SELECT min(d.queue) FROM stint.dead_letters AS d WHERE d.queue > f.queue),
                         (SELECT min(l.queue) FROM stint.finished_jobs AS l WHERE l.queue > f.queue),
                         (SELECT min(k.queue) FROM stint._keys AS k WHERE k.queue > f.queue),
                         (SELECT min(k.queue) FROM stint._topic_keys AS k WHERE k.queue > f.queue))
            FROM found AS f WHERE f.queue IS NOT NULL)
        SELECT f.queue FROM found AS f WHERE f.queue <> '');
END
$$;

COMMENT ON FUNCTION stint._queue_names IS
    'Every queue that has settings, a job in any state or a key, in order. Access: reader.';
