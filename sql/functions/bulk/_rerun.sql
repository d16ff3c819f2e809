-- Each finished job is marked with the id of its rerun, so it gets only one. The ids are drawn in the order of the
-- old ones, which keeps the order of a line.
CREATE OR REPLACE FUNCTION stint._rerun(ids bigint[]) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    made record;
BEGIN
    WITH old AS (
        UPDATE stint.finished_jobs AS f
        SET _extras = coalesce(f._extras, '{}') || jsonb_build_object('rerun_as', nextval('stint._job_ids'))
        WHERE f.id = ANY (ids) AND (f._extras ?| '{erased, rerun_as}') IS NOT TRUE
        RETURNING f.*
    ), new AS (
        INSERT INTO stint.jobs AS j (
            id, run_at, created_at, _bytes, priority, _lane, _wakes, _follow_up, queue, payload, producer, max_attempts,
            correlation_id, metadata, ordering_key, tenant, options, _extras)
        SELECT (o._extras -> 'rerun_as')::bigint, now, now, octet_length(o.payload::text), o.priority,
               stint._lane(o.priority, o.tenant), row_number() OVER () = 1,
               (o.producer = 'stint' AND o.payload ? 'last_error') IS TRUE, o.queue, o.payload, o.producer,
               o.max_attempts, coalesce(o.correlation_id, o.id::text), o.metadata, o.ordering_key, o.tenant,
               nullif(o.options - '{expires_at, keep_earliest, unique_key}'::text[], '{}'),
               jsonb_build_object('rerun_of', o.id)
        FROM old AS o
        RETURNING j.id, j.queue, j.ordering_key
    )
    SELECT array_agg(n.queue) AS queues, array_agg(n.ordering_key) AS keys, array_agg(n.id) AS ids,
           max(n.id) AS last_id, count(*) INTO made FROM new AS n;
    PERFORM stint._join_lines(made.queues, made.keys, made.ids);
    PERFORM stint._check_depth(q.name, made.last_id) FROM stint.queues AS q
    WHERE q.name = ANY (made.queues) AND q.max_depth > 0;
    RETURN made.count;
END
$$;

COMMENT ON FUNCTION stint._rerun IS 'Makes a new job from each of these finished ones, and returns how many.';
