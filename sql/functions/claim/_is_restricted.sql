-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_restricted(q stint.queues) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT q.paused OR num_nonnulls(q.limit_group, q.max_running, q.max_running_per_tenant, q.rate, q.rate_per_tenant,
                                    q.break_after) > 0
$$;

COMMENT ON FUNCTION stint._is_restricted IS 'Whether a queue has a setting that only stint._claim knows how to obey.';
