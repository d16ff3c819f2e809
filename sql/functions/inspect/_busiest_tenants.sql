CREATE OR REPLACE FUNCTION stint._busiest_tenants(of_queue text) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    share double precision := stint._sample_share('stint.jobs');
BEGIN
    RETURN (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT j.tenant, round(count(*) / share)::bigint AS due, share < 1 AS estimated
        FROM stint.jobs AS j TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
        WHERE j.queue = of_queue AND j.tenant IS NOT NULL AND j.run_at <= statement_timestamp()
        GROUP BY j.tenant ORDER BY count(*) DESC, j.tenant LIMIT 10) AS t);
END
$$;

COMMENT ON FUNCTION stint._busiest_tenants IS
    'The ten tenants of a queue with the most jobs due or running, from a sample of a large table. Access: reader.';
