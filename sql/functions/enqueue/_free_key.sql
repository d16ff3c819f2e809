CREATE OR REPLACE FUNCTION stint._free_key(queue text, key text, job_id bigint, in_history boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    earlier text[];
    topic text;
BEGIN
    DELETE FROM stint._keys AS k WHERE k.queue = queue AND k.key = key AND k.job_id = job_id
    RETURNING k.moved_from INTO earlier;
    IF NOT FOUND THEN
        DELETE FROM stint._topic_keys AS k WHERE k.queue = queue AND k.key = key AND k.job_id = job_id
        RETURNING k.moved_from, k.topic INTO earlier, topic;
    END IF;
    IF FOUND AND in_history THEN
        PERFORM stint._release_key(job_id, queue, key, topic, is_unique => false);
    END IF;
    IF earlier IS NOT NULL THEN
        PERFORM stint._free_key(e, key, job_id) FROM unnest(earlier) AS e;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._free_key IS
    'Frees a job''s idempotency key, also in the queues that the job was moved out of. '
    'If the job is in the history, stint.find goes on finding it.';
