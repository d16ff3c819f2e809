CREATE OR REPLACE FUNCTION stint._any_unheld(queue text, now timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    held jsonb := (SELECT jsonb_object_agg(s.tenant, true) FROM stint.tenant_status AS s
                   WHERE s.queue = queue AND (s.paused OR s.opened_at IS NOT NULL));
    lane smallint;
    tenant text;
BEGIN
    IF held IS NULL THEN
        RETURN true;
    END IF;
    FOREACH lane IN ARRAY stint._lanes(queue) LOOP
        tenant := '';
        IF lane & 1 = 0 THEN
            PERFORM FROM stint.jobs AS j
            WHERE NOT held ? '' AND j.queue = queue AND j._lane = lane AND NOT j._parked AND j.run_at <= now LIMIT 1;
        ELSE
            LOOP
                SELECT j.tenant INTO tenant FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = lane >> 1 AND j.tenant > tenant AND NOT j._parked
                  AND j.run_at <= now
                ORDER BY j.tenant LIMIT 1;
                EXIT WHEN NOT FOUND OR NOT held ? tenant;
            END LOOP;
        END IF;
        IF FOUND THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;

COMMENT ON FUNCTION stint._any_unheld IS
    'For a queue that has due jobs: whether any is of a tenant that is not paused, and whose breaker is closed.';
