CREATE OR REPLACE FUNCTION stint._check_holder(holder bigint, named_tenant text) RETURNS void
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
BEGIN
    IF named_tenant IS NOT NULL THEN
        IF named_tenant <> (
            SELECT stint._named_tenant(j.tenant, j._extras) FROM stint._live_jobs AS j WHERE j.id = holder
            UNION ALL SELECT stint._named_tenant(d.tenant, d._extras) FROM stint.dead_letters AS d WHERE d.id = holder
            UNION ALL SELECT stint._named_tenant(f.tenant, f._extras) FROM stint.finished_jobs AS f WHERE f.id = holder
            UNION ALL SELECT o.tenant FROM stint._outcomes AS o WHERE o.job_id = holder AND NOT o.inherited_tenant
            LIMIT 1)
        THEN
            PERFORM stint._refuse('other_tenant', format('job %s: ', holder));
        END IF;
    END IF;
    IF EXISTS (SELECT FROM stint._cancellations AS c JOIN stint._live_jobs AS j ON j.id = holder
               WHERE c.job_id = holder)
       OR EXISTS (SELECT FROM stint._waiting_jobs AS w WHERE w.id = holder AND w._extras -> 'undoing' ? 'state') THEN
        PERFORM stint._refuse('key_cancelling', format('job %s: ', holder));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_holder IS
    'Raises if the job that has a key cannot stand for a repeat: it is another tenant''s, or is being cancelled.';
