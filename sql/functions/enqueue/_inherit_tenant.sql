-- A worker sets stint.tenant in a transactional handler's transaction, as it does stint.correlation_id. A Go handler
-- that enqueues on another connection passes its tenant along instead.
CREATE OR REPLACE FUNCTION stint._inherit_tenant(j stint.jobs, tenant text) RETURNS stint.jobs
LANGUAGE plpgsql
AS $$
BEGIN
    IF octet_length(tenant) > 512 THEN
        PERFORM stint._refuse('tenant');
    END IF;
    j.tenant := tenant;
    -- For stint._named_tenant. A job with no key has no use for it, and stays plain.
    IF num_nonnulls(j.idempotency_key, j.debounce_key, j.options -> 'unique_key') > 0 THEN
        j._extras := coalesce(j._extras, '{}') || '{"inherited_tenant": true}';
    END IF;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._inherit_tenant IS 'Gives a new job that names no tenant that of the job that enqueues it.';
