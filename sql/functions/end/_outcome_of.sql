-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._outcome_of(ids bigint[], dead boolean) RETURNS TABLE (
    id bigint, queue text, state text, may_have_had_effect boolean, holds_line boolean, producer text,
    idempotency_key text, metadata jsonb, ordering_key text, tenant text, debounce_key text, options jsonb, extras jsonb
)
LANGUAGE sql STABLE
AS $$
    SELECT f.id, f.queue, f.state,
           f.state = 'succeeded' OR f.possible_duplicate
               OR CASE WHEN f._extras ? 'flow' THEN stint._left_effects(f.id) ELSE false END, false, f.producer,
           f.idempotency_key, f.metadata, f.ordering_key, f.tenant, f.debounce_key, f.options, f._extras
    FROM stint.finished_jobs AS f WHERE NOT dead AND f.id = ANY (ids)
    UNION ALL
    SELECT d.id, d.queue, 'dead', stint._needs_force(d.reason), d.holds_line, d.producer,
           d.idempotency_key, d.metadata, d.ordering_key, d.tenant, d.debounce_key, d.options, d._extras
    FROM stint.dead_letters AS d WHERE dead AND d.id = ANY (ids)
$$;

COMMENT ON FUNCTION stint._outcome_of IS 'What stint._on_end needs of jobs that have finished, or that have died.';
