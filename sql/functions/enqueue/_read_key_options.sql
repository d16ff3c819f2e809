CREATE OR REPLACE FUNCTION stint._read_key_options(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    unique_key text := given ->> 'unique_key';
    keep_earliest boolean := given -> 'keep_earliest' = 'true';
    fault text := CASE
        WHEN jsonb_typeof(given -> 'unique_key') NOT IN ('string', 'number')
            OR octet_length(unique_key) NOT BETWEEN 1 AND 512 THEN 'unique_key'
        WHEN unique_key IS NOT NULL AND j.idempotency_key IS NOT NULL THEN 'unique_and_idempotent'
        WHEN unique_key IS NOT NULL AND j.debounce_key IS NOT NULL THEN 'unique_and_debounced'
        WHEN jsonb_typeof(given -> 'keep_earliest') <> 'boolean' THEN 'keep_earliest'
        WHEN keep_earliest AND j.debounce_key IS NULL THEN 'keep_earliest_alone'
    END;
BEGIN
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault, place);
    END IF;
    RETURN jsonb_strip_nulls(
        jsonb_build_object('unique_key', unique_key, 'keep_earliest', nullif(keep_earliest, false)));
END
$$;

COMMENT ON FUNCTION stint._read_key_options IS 'The part of stint._read_options for unique_key and keep_earliest.';
