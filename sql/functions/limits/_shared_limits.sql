-- Each is one probe of an index, however many queues the group has.
CREATE OR REPLACE FUNCTION stint._shared_limits(settings stint.queues) RETURNS stint.queues
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_sort = off
AS $$
BEGIN
    SELECT (SELECT q.max_running FROM stint.queues AS q WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1),
           (SELECT q.max_running_per_tenant FROM stint.queues AS q
            WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1),
           (SELECT q.rate FROM stint.queues AS q WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1),
           (SELECT q.burst FROM stint.queues AS q WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1)
    INTO settings.max_running, settings.max_running_per_tenant, settings.rate, settings.burst;
    RETURN settings;
END
$$;

COMMENT ON FUNCTION stint._shared_limits IS
    'The settings of a queue in a limit group, with the group''s lowest limits.';
