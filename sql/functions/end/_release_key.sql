CREATE OR REPLACE FUNCTION stint._release_key(job_id bigint, queue text, key text, topic text, is_unique boolean)
RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    topic := coalesce(topic, '');
    IF is_unique THEN
        DELETE FROM stint._unique_keys AS u
        WHERE u.queue = queue AND u.key = key AND u.topic = topic AND u.job_id = job_id;
    END IF;
    -- A dead letter has its row already when it is replayed, resolved or discarded.
    INSERT INTO stint._ended_keys (job_id, queue, key, topic) VALUES (job_id, queue, key, topic) ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._release_key IS
    'Notes for stint.find a key that an ended job no longer holds, and frees it if it is a unique key.';
