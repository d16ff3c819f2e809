CREATE OR REPLACE FUNCTION stint._prune_tenants(now timestamptz) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = on
AS $$
BEGIN
    -- It reads both tables whole, so it is done once an hour.
    INSERT INTO stint._chores AS c VALUES ('tenants', now + interval '1 hour')
    ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at WHERE c.due_at NOT BETWEEN now AND excluded.due_at;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._failures AS l
        WHERE l.at < now - interval '30 days'
           OR NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = l.queue AND q.break_after IS NOT NULL)
        FOR UPDATE SKIP LOCKED));
    DELETE FROM stint._tenant_states AS s
    WHERE CASE WHEN s.idle_at < now - interval '1 hour' AND s.trial_id IS NULL
                AND NOT EXISTS (SELECT FROM stint.tenants AS t WHERE t.queue = s.queue AND t.name = s.tenant)
               THEN stint._lock_tenants(s.queue) END;
END
$$;

COMMENT ON FUNCTION stint._prune_tenants IS 'Forgets the failures and the spending that no longer bear on any claim.';
