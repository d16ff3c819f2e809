CREATE OR REPLACE FUNCTION stint._is_live(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT state IN ('waiting', 'scheduled', 'ready', 'running')
$$;

COMMENT ON FUNCTION stint._is_live IS
    'Whether a job in this state may yet run, with no help from an operator. Access: producer, reader.';
