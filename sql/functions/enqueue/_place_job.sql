CREATE OR REPLACE FUNCTION stint._place_job(j stint.jobs, topic text) RETURNS bigint
LANGUAGE plpgsql
AS $$
BEGIN
    IF j.debounce_key IS NOT NULL THEN
        RETURN stint._debounce(j, topic);
    ELSIF j.options ? 'unique_key' THEN
        RETURN stint._insert_unique(j, topic);
    END IF;
    RETURN stint._insert_job(j);
END
$$;

COMMENT ON FUNCTION stint._place_job IS
    'Inserts a job that has its id and its idempotency key, or folds it into another. '
    'Returns the id that stands for it.';
