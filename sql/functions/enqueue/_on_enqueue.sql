CREATE OR REPLACE FUNCTION stint._on_enqueue(j stint.jobs) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
END
$$;

COMMENT ON FUNCTION stint._on_enqueue IS
    'Fills the side tables that a job''s options need, when it is enqueued, debounced or replayed.';
