CREATE OR REPLACE FUNCTION stint._join_lines(queues text[], keys text[], ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1937008949, stint._floor_lock(j.queue, j.key))
    FROM unnest(queues, keys) AS j (queue, key) WHERE j.key IS NOT NULL;
    PERFORM stint._drop_floors(queues, keys, ids);
END
$$;

COMMENT ON FUNCTION stint._join_lines IS
    'Makes sure that no floor hides these jobs, which this transaction adds to their lines or gives a new time.';
