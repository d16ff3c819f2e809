CREATE OR REPLACE FUNCTION stint._insert_unique(j stint.jobs, topic text) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    holder bigint := stint._take_unique_key(j.id, j.queue, j.options ->> 'unique_key', topic);
BEGIN
    IF holder = j.id THEN
        IF topic IS NOT NULL THEN
            j._extras := coalesce(j._extras, '{}') || jsonb_build_object('topic', topic);
        END IF;
        RETURN stint._insert_job(j);
    END IF;
    PERFORM stint._check_holder(holder, stint._named_tenant(j.tenant, j._extras));
    PERFORM stint._await_standby();
    RETURN holder;
END
$$;

COMMENT ON FUNCTION stint._insert_unique IS
    'Inserts a job unless a live one has its unique key, and returns the id of either.';
