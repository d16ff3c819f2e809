-- The bulk form of the key handling in stint._add_job. ids has the new id drawn for each job of the list. The
-- result has the same id where the job is new, and the id of the key's existing job where it is a duplicate.
CREATE OR REPLACE FUNCTION stint._take_keys(jobs jsonb, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
DECLARE
    holders bigint[];
BEGIN
    LOOP
        -- Sorted, so that two calls with the same keys cannot deadlock.
        INSERT INTO stint._keys (job_id, queue, key)
        SELECT ids[i.n], i.queue, i.idempotency_key FROM stint._items(jobs, NULL) AS i
        WHERE i.idempotency_key IS NOT NULL
        ORDER BY i.queue COLLATE "C", i.idempotency_key COLLATE "C", i.n
        ON CONFLICT DO NOTHING;

        holders := ARRAY(
            SELECT CASE WHEN i.idempotency_key IS NULL THEN ids[i.n]
                        ELSE (SELECT k.job_id FROM stint._keys AS k
                              WHERE k.queue = i.queue AND k.key = i.idempotency_key) END
            FROM stint._items(jobs, NULL) AS i ORDER BY i.n);
        EXIT WHEN holders = ids;
        CONTINUE WHEN stint._expire_now(holders);

        -- Free the keys that have no job, and try again: retention may have freed one since the insert, or someone
        -- deleted its job by hand. Jobs of this same list have no row yet and must be passed over. Their ids
        -- ascend, so width_bucket finds them by binary search.
        PERFORM stint._free_key(i.queue, i.idempotency_key, holders[i.n]) FROM stint._items(jobs, NULL) AS i
        WHERE CASE WHEN ids[width_bucket(holders[i.n], ids)] = holders[i.n] THEN false
                   ELSE stint._state(holders[i.n]) IS NULL END;
        EXIT WHEN NOT FOUND;
    END LOOP;
    RETURN holders;
END
$$;

COMMENT ON FUNCTION stint._take_keys IS
    'Takes each free idempotency key for its job''s new id, and returns the id that each job resolves to.';
