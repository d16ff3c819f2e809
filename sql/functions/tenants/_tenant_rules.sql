-- What a claim needs in order to ask stint._rooms about a queue's tenants, or null if none has a rule. The fields are
--   max_running, running  the queue's max_running_per_tenant, and each tenant's leased jobs, from stint._allowance
--   rate                  the queue's rate_per_tenant
--   break_after           the queue's, if any of its tenants has failures
--   trials                how many more jobs may be tried under open breakers
--   locked                this claim may spend tenants' limits. If another has that right, it serves the other tenants.
CREATE OR REPLACE FUNCTION stint._tenant_rules(settings stint.queues, claimer bigint, per_tenant integer, running jsonb)
RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    failing boolean := settings.break_after IS NOT NULL
        AND (SELECT true FROM stint._failures AS f WHERE f.queue = settings.name LIMIT 1) IS NOT NULL;
    limited boolean := (SELECT true FROM stint.tenants AS t
                        WHERE t.queue = settings.name AND (t.max_running IS NOT NULL OR t.rate IS NOT NULL) LIMIT 1);
    locked boolean := CASE WHEN failing OR limited OR settings.rate_per_tenant IS NOT NULL
                           THEN stint._lock_tenants(settings.name) END;
    trials integer;
BEGIN
    IF NOT failing AND num_nonnulls(per_tenant, settings.rate_per_tenant) = 0
       AND (SELECT true FROM stint.tenants AS t WHERE t.queue = settings.name LIMIT 1) IS NULL THEN
        RETURN NULL;
    END IF;
    IF failing AND locked THEN
        UPDATE stint._tenant_states AS s SET trial_id = NULL
        WHERE s.queue = settings.name AND s.trial_id IS NOT NULL
          AND (SELECT j._lease_token FROM stint.jobs AS j WHERE j.id = s.trial_id) IS NULL;
        -- A trial may hang until its timeout, so all of them together get a tenth of one worker's slots.
        trials := greatest(1, (SELECT (w.handlers -> settings.name ->> 'concurrency')::integer / 10
                               FROM stint.workers AS w WHERE w.id = claimer))
            - (SELECT count(*) FROM stint._tenant_states AS s WHERE s.queue = settings.name AND s.trial_id IS NOT NULL);
    END IF;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'max_running', per_tenant, 'running', running, 'rate', settings.rate_per_tenant,
        'break_after', CASE WHEN failing THEN settings.break_after END, 'trials', trials, 'locked', locked));
END
$$;

COMMENT ON FUNCTION stint._tenant_rules IS 'The rules that hold for every tenant of a queue, during one claim.';
