CREATE OR REPLACE FUNCTION stint.find(queue text, key text, topic text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    -- The arguments may have a column's collation, which would clash with the tables' own.
    of_queue text COLLATE "C" := queue;
    of_key text COLLATE "C" := key;
    of_topic text COLLATE "C" := topic;
BEGIN
    IF (octet_length(queue) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('queue');
    ELSIF topic IS NOT NULL THEN
        PERFORM stint._check_topic(of_topic);
    END IF;

    RETURN coalesce(
        -- One text may be a key of each kind. A live job comes first, and of a debounce key's jobs the newest.
        (SELECT h.id
         FROM (SELECT stint._key_owner(of_queue, of_key, of_topic)
               UNION ALL
               SELECT u.job_id FROM stint._unique_keys AS u
               WHERE u.queue = of_queue AND u.key = of_key AND u.topic = coalesce(of_topic, '')
               UNION ALL
               SELECT r.id FROM stint._rivals(of_queue, stint._debounce_slot(of_key, of_topic), NULL) AS r) AS h (id),
              stint._state(h.id) AS s (state)
         WHERE s.state IS NOT NULL ORDER BY stint._is_live(s.state) DESC, h.id DESC LIMIT 1),
        (SELECT e.job_id FROM stint._ended_keys AS e
         WHERE e.queue = of_queue AND e.key = of_key AND e.topic = coalesce(of_topic, '')
           AND stint._state(e.job_id) IS NOT NULL
         ORDER BY e.job_id DESC LIMIT 1));
END
$$;

COMMENT ON FUNCTION stint.find IS
    'The id of the job that holds an idempotency, unique or debounce key, else of the latest in the history that had '
    'it, else null. A published job''s key needs its topic. Access: producer, reader.';
