CREATE OR REPLACE FUNCTION stint._list_jobs(filter jsonb, most integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    of_queue text := filter ->> 'queue';
    of_state text := filter ->> 'state';
    after_id bigint := filter ->> 'after_id';
BEGIN
    RETURN (
        SELECT coalesce(json_agg(to_jsonb(s) || jsonb_build_object('sorted_at', p.at) ORDER BY p.ordinality), '[]')
        FROM (SELECT * FROM stint._search_jobs(
                  filter ->> 'search', (filter ->> 'search_id')::bigint, of_queue, of_state, after_id, most
              ) WITH ORDINALITY
              WHERE filter ->> 'search' <> ''
              UNION ALL
              SELECT * FROM stint._browse_jobs(
                  of_queue, of_state, (filter ->> 'after_at')::timestamptz, after_id, most
              ) WITH ORDINALITY
              WHERE filter ->> 'search' = '') AS p,
        LATERAL (
            SELECT j.id, j.queue, j.state, coalesce(j.finished_at, j.run_at) AS at, j.attempts, j.reason,
                   j.idempotency_key, left(j.last_error, 200) AS last_error,
                   -- A page of large payloads would take long to unpack.
                   CASE WHEN pg_column_size(j.payload) < 2000 THEN left(j.payload::text, 200) END AS payload_start
            FROM stint.all_jobs AS j WHERE j.id = p.id
            UNION ALL
            SELECT o.job_id, o.queue, o.state, o.completed_at, 0, NULL, o.key, NULL, NULL
            FROM stint._outcomes AS o WHERE o.job_id = p.id
            LIMIT 1) AS s);
END
$$;

COMMENT ON FUNCTION stint._list_jobs IS
    'A page of jobs in brief. The filter is {queue, state, search, search_id, after_at, after_id}. Access: reader.';
