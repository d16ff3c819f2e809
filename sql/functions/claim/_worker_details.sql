-- It is null for most jobs, which keeps a claim's answer small.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._worker_details(j stint.jobs, delegated_token bigint) RETURNS jsonb
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN delegated_token IS NOT NULL OR j.priority <> 0 OR NOT stint._is_plain(j) THEN jsonb_build_object(
            'lease', CASE WHEN delegated_token IS NOT NULL THEN stint._lease_text(j.id, delegated_token) END,
            'attempts', j.attempts, 'crashes', j.crashes, 'priority', j.priority,
            'possible_duplicate', j.possible_duplicate, 'max_attempts', j.max_attempts,
            'correlation_id', j.correlation_id, 'metadata', j.metadata, 'ordering_key', j.ordering_key,
            'tenant', j.tenant, 'debounce_key', j.debounce_key, 'checkpoint', j.checkpoint,
            'follows', j.ordering_key IS NOT NULL AND NOT j._head,
            'options', j.options, 'linked', j._extras ?| '{linked, parent}', 'flow', j._extras -> 'flow',
            'outbound_key', CASE WHEN j._extras IS NOT NULL THEN stint._outbound_key(j) END)
        WHEN j.ordering_key IS NOT NULL THEN jsonb_build_object(
            'ordering_key', j.ordering_key, 'follows', NOT j._head, 'tenant', j.tenant, 'linked', j._extras -> 'linked')
        WHEN num_nonnulls(j.tenant, j._extras) > 0
        THEN jsonb_build_object('tenant', j.tenant, 'linked', j._extras -> 'linked') END
$$;

COMMENT ON FUNCTION stint._worker_details IS
    'What a worker is told of a job that it has leased, beyond what every job has.';
