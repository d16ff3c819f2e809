CREATE OR REPLACE FUNCTION stint._percentiles(histograms jsonb[], OUT p50 double precision, OUT p99 double precision)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    seconds double precision[];
    up_to double precision[];
BEGIN
    -- The status of 200 queues takes 600 calls. Text and floats are quicker here than jsonb and numeric.
    SELECT array_agg(c.bound / 1e6::double precision), array_agg(c.up_to) INTO seconds, up_to
    FROM (SELECT b.bound, sum(b.n) OVER (ORDER BY b.bound ROWS UNBOUNDED PRECEDING) AS up_to
          FROM (SELECT e.key::bigint AS bound, sum(e.value::bigint::double precision) AS n
                FROM unnest(histograms) AS h, jsonb_each_text(h) AS e
                WHERE e.key COLLATE "C" <> 'sum' GROUP BY 1) AS b) AS c;
    -- width_bucket counts the buckets that end before the percentile's rank.
    p50 := seconds[width_bucket(ceil(up_to[cardinality(up_to)] * 50 / 100) - 1, up_to) + 1];
    p99 := seconds[width_bucket(ceil(up_to[cardinality(up_to)] * 99 / 100) - 1, up_to) + 1];
END
$$;

COMMENT ON FUNCTION stint._percentiles IS
    'The median and the 99th percentile of some histograms together, in seconds, '
    'each rounded up to its bucket''s bound. Access: reader.';
