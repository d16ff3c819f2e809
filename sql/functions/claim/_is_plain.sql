-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_plain(j stint.jobs) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT j.crashes = 0 AND NOT j.possible_duplicate
       AND num_nonnulls(j.errors, j.max_attempts, j.correlation_id, j.metadata, j.debounce_key, j.checkpoint,
                        j.options) = 0
       AND (j._extras <@ '{"breaker": true, "linked": true}') IS NOT FALSE
$$;

COMMENT ON FUNCTION stint._is_plain IS
    'Whether a job has no past and no option, apart from an idempotency key, an ordering key and what its lane tells.';
