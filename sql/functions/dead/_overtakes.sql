-- A finished job has its topic only in its metadata, where a producer may also have put one. So
-- a debounce key is looked up both with and without it.
CREATE OR REPLACE FUNCTION stint._overtakes(id bigint, queue text, ordering_key text, debounce_key text, metadata jsonb)
RETURNS SETOF stint._dead_keys
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    key text COLLATE "C";
BEGIN
    FOREACH key IN ARRAY stint._order_keys(ordering_key, debounce_key, NULL)
        || CASE WHEN metadata ? 'topic' THEN stint._order_keys(NULL, debounce_key, metadata ->> 'topic') END
    LOOP
        RETURN QUERY
        SELECT id, true, d.queue, d.key
        FROM (SELECT * FROM stint._dead_keys AS k
              WHERE k.queue = queue AND k.key = key AND NOT k.overtakes AND k.job_id < id
              ORDER BY k.job_id DESC LIMIT 1) AS d
        WHERE NOT EXISTS (SELECT FROM stint._dead_keys AS k
                          WHERE k.queue = queue AND k.key = key AND k.overtakes AND k.job_id > d.job_id);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._overtakes IS
    'The rows to add to stint._dead_keys for a job that has had its effect: '
    'one for each of its keys under which it is the first to pass a dead letter.';
