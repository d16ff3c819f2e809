CREATE OR REPLACE FUNCTION stint._free_key(queue text, key text, job_id bigint) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    earlier text[];
BEGIN
    DELETE FROM stint._keys AS k WHERE k.queue = queue AND k.key = key AND k.job_id = job_id
    RETURNING k.moved_from INTO earlier;
    IF NOT FOUND THEN
        DELETE FROM stint._topic_keys AS k WHERE k.queue = queue AND k.key = key AND k.job_id = job_id
        RETURNING k.moved_from INTO earlier;
    END IF;
    IF earlier IS NOT NULL THEN
        PERFORM stint._free_key(e, key, job_id) FROM unnest(earlier) AS e;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._free_key IS
    'Frees a job''s idempotency key, also in the queues that the job was moved out of.';
