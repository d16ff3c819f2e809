-- The filter is {ids, queue, reason, error, cause, correlation_id, since, until, after}.
-- No SET clause, so that the planner inlines it and drops what is not asked.
CREATE OR REPLACE FUNCTION stint._dead_matching(filter jsonb) RETURNS SETOF stint.dead_letters
LANGUAGE sql STABLE
AS $$
    SELECT * FROM stint.dead_letters AS d
    WHERE (NOT filter ? 'ids' OR d.id = ANY (ARRAY(SELECT jsonb_array_elements(filter -> 'ids')::bigint)))
      AND (NOT filter ? 'after' OR d.id > (filter -> 'after')::bigint)
      AND (NOT filter ? 'queue' OR d.queue = filter ->> 'queue')
      AND (NOT filter ? 'reason' OR d.reason = filter ->> 'reason')
      AND (NOT filter ? 'correlation_id' OR d.correlation_id = filter ->> 'correlation_id')
      AND (NOT filter ? 'since' OR d.died_at >= (SELECT (filter ->> 'since')::timestamptz))
      AND (NOT filter ? 'until' OR d.died_at <= (SELECT (filter ->> 'until')::timestamptz))
      AND (NOT filter ? 'error' OR strpos(lower(d.last_error), lower(filter ->> 'error')) > 0)
      AND (NOT filter ? 'cause' OR d._cause = filter ->> 'cause')
$$;

COMMENT ON FUNCTION stint._dead_matching IS 'The dead letters that a filter selects.';
