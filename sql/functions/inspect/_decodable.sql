-- jsonb nests deeper than the 10,000 levels that Go decodes. Left as it is, one such payload
-- would make every list that holds its job unreadable.
CREATE OR REPLACE FUNCTION stint._decodable(job jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT
AS $$
BEGIN
    IF NOT job @? 'strict $.**{9900}' THEN
        RETURN job;
    END IF;
    RETURN (SELECT jsonb_object_agg(f.key,
                                    CASE WHEN f.value @? 'strict $.**{9899}' THEN to_jsonb(f.value::text)
                                         ELSE f.value END)
            FROM jsonb_each(job) AS f);
END
$$;

COMMENT ON FUNCTION stint._decodable IS 'A job as JSON, with any field that is nested 9,900 deep replaced by its text.';
