CREATE OR REPLACE FUNCTION stint._jobs_with_key(queues text[], of_key text) RETURNS TABLE (id bigint, queue text)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_column
DECLARE
    slot text := stint._debounce_slot(of_key, NULL);
BEGIN
    RETURN QUERY
    SELECT k.job_id, k.queue FROM stint._keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    SELECT k.job_id, k.queue FROM stint._topic_keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    SELECT k.job_id, k.queue FROM stint._unique_keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    SELECT k.job_id, k.queue FROM stint._ended_keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    -- Every slot of the key, under any topic, is in this range.
    SELECT j.id, j.queue FROM stint.jobs AS j
    WHERE j.queue = ANY (queues) AND j._open_debounce >= slot AND j._open_debounce < slot || E'\x1fu'
      AND j.debounce_key = of_key;
END
$$;

COMMENT ON FUNCTION stint._jobs_with_key IS
    'Every job of these queues that stint.find could reach by a key, under any topic. One may be listed twice.';
