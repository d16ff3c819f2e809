CREATE OR REPLACE FUNCTION stint._register(
    new_id bigint, new_name text, new_handlers jsonb, new_concurrency integer, lease_seconds double precision,
    age_us bigint
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    IF stint._lacks_two_phase() THEN
        RAISE EXCEPTION 'this database has Citus, on which an effect could commit without its job; run "stint migrate"'
            USING ERRCODE = 'ST400';
    END IF;
    PERFORM stint._note_guarantees(new_handlers);
    INSERT INTO stint._lease_key SELECT WHERE NOT EXISTS (TABLE stint._lease_key) ON CONFLICT DO NOTHING;

    INSERT INTO stint.workers (id, name, queues, handlers, concurrency, started_at, seen_at, expires_at)
    VALUES (new_id, new_name, ARRAY(SELECT k FROM jsonb_object_keys(new_handlers) AS k ORDER BY k),
            new_handlers, new_concurrency, now - age_us * interval '1 microsecond',
            now, now + make_interval(secs => lease_seconds))
    ON CONFLICT (id) DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._register IS 'Lists a worker, and gives each of its queues a row. Access: worker.';
