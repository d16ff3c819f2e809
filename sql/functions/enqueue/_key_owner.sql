CREATE OR REPLACE FUNCTION stint._key_owner(queue text, key text, topic text) RETURNS bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    IF topic IS NULL THEN
        RETURN (SELECT k.job_id FROM stint._keys AS k WHERE k.queue = queue AND k.key = key);
    END IF;
    RETURN coalesce(
        (SELECT k.job_id FROM stint._topic_keys AS k WHERE k.queue = queue AND k.key = key AND k.topic = topic),
        -- A key from before keys were per topic counts, unless its job is known to be another topic's.
        (SELECT k.job_id FROM stint._keys AS k
         WHERE k.queue = queue AND k.key = key AND coalesce(
             (SELECT j.metadata ->> 'topic' = topic FROM stint.all_jobs AS j WHERE j.id = k.job_id LIMIT 1),
             k.any_topic)));
END
$$;

COMMENT ON FUNCTION stint._key_owner IS
    'The id that an idempotency key is recorded with. topic is null for a job that was not published.';
