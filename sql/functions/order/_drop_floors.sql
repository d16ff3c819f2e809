CREATE OR REPLACE FUNCTION stint._drop_floors(queues text[], keys text[], ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    -- With one snapshot for the whole transaction, it would not see a floor that has been raised since.
    blind boolean := current_setting('transaction_isolation') <> 'read committed';
BEGIN
    INSERT INTO stint._floors (id, until, queue, line)
    SELECT 0, '-infinity', l.queue, stint._digest(l.key)
    FROM (SELECT j.queue, j.key, min(j.id) AS id FROM unnest(queues, keys, ids) AS j (queue, key, id)
          WHERE j.key IS NOT NULL GROUP BY 1, 2) AS l
    WHERE blind OR l.id < (SELECT f.id FROM stint._floor(l.queue COLLATE "C", l.key) AS f);
END
$$;

COMMENT ON FUNCTION stint._drop_floors IS 'Has each line whose floor is above one of these jobs read from its start.';
