CREATE OR REPLACE FUNCTION stint._add_histograms(a jsonb, b jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF a IS NULL OR b IS NULL THEN
        RETURN coalesce(a, b);
    END IF;
    RETURN a || (SELECT jsonb_object_agg(e.key, e.value::numeric + coalesce((a -> e.key)::numeric, 0))
                 FROM jsonb_each(b) AS e);
END
$$;

COMMENT ON FUNCTION stint._add_histograms IS 'Merges two histograms of stint._statistics, either of which may be null.';
