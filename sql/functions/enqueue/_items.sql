-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._items(jobs jsonb, now timestamptz)
RETURNS TABLE (
    n bigint, queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer,
    max_attempts integer, correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    options jsonb, item jsonb
)
LANGUAGE sql STABLE
AS $$
    SELECT e.n, e.item ->> 'queue', coalesce(e.item -> 'payload', '{}'), e.item ->> 'idempotency_key',
           -- In UTC, or the length of a day would depend on the session's zone.
           coalesce((e.item ->> 'run_at')::timestamptz,
                    (now AT TIME ZONE 'UTC' + (e.item ->> 'delay')::interval) AT TIME ZONE 'UTC', now),
           -- Through text, which takes 5.0 once it is trimmed, and refuses the 5.5 that a cast would round.
           trim_scale((e.item ->> 'priority')::numeric)::text::integer,
           trim_scale((e.item ->> 'max_attempts')::numeric)::text::integer, e.item ->> 'correlation_id',
           nullif(e.item -> 'metadata', 'null'), e.item ->> 'ordering_key', e.item ->> 'tenant',
           e.item ->> 'debounce_key',
           nullif(e.item - '{queue, payload, idempotency_key, run_at, delay, priority, max_attempts, correlation_id,
                             metadata, ordering_key, tenant, debounce_key}'::text[], '{}'),
           e.item
    FROM jsonb_array_elements(jobs) WITH ORDINALITY AS e (item, n)
$$;

COMMENT ON FUNCTION stint._items IS 'The argument of stint.enqueue_many as rows.';
