CREATE OR REPLACE FUNCTION stint._on_enqueue(j stint.jobs) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF j.options ? 'expires_at' THEN
        INSERT INTO stint._expiries (job_id, expires_at) VALUES (j.id, (j.options ->> 'expires_at')::timestamptz)
        ON CONFLICT (job_id) DO UPDATE SET expires_at = excluded.expires_at;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._on_enqueue IS
    'Fills the side tables that a job''s options need, when it is enqueued, debounced or replayed.';
