-- No SET clause, so that the planner inlines it and drops what is not asked.
CREATE OR REPLACE FUNCTION stint._matching(filter jsonb) RETURNS SETOF stint.all_jobs
LANGUAGE sql STABLE
AS $$
    SELECT * FROM stint.all_jobs AS j
    WHERE (NOT filter ? 'queue' OR j.queue = filter ->> 'queue')
      AND (NOT filter ? 'state' OR filter -> 'state' ? j.state)
      AND (NOT filter ? 'tenant' OR j.tenant = filter ->> 'tenant')
      AND (NOT filter ? 'correlation_id' OR j.correlation_id = filter ->> 'correlation_id')
      AND (NOT filter ? 'since' OR j.created_at >= (SELECT (filter ->> 'since')::timestamptz))
      AND (NOT filter ? 'until' OR j.created_at <= (SELECT (filter ->> 'until')::timestamptz))
      AND (NOT filter ? 'payload' OR j.payload @> (filter -> 'payload'))
      AND (NOT filter ? 'metadata' OR j.metadata @> (filter -> 'metadata'))
$$;

COMMENT ON FUNCTION stint._matching IS 'The jobs that a filter from stint._read_filter selects.';
