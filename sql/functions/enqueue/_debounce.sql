CREATE OR REPLACE FUNCTION stint._debounce(j stint.jobs, topic text) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    named_tenant text := stint._named_tenant(j.tenant, j._extras);
    inserted boolean;
    other bigint;
BEGIN
    j._open_debounce := stint._debounce_slot(j.debounce_key, topic);
    IF topic IS NOT NULL THEN
        j._extras := coalesce(j._extras, '{}') || jsonb_build_object('topic', topic);
        -- A job that was published before keys were per topic is under the bare key.
        UPDATE stint.jobs AS l
        SET _open_debounce = j._open_debounce, _extras = l._extras || jsonb_build_object('topic', topic)
        WHERE l.queue = j.queue AND l._open_debounce = j.debounce_key
          AND l._extras ? 'outbound_by_key' AND l.metadata ->> 'topic' = topic
          AND NOT EXISTS (SELECT FROM stint.jobs AS o WHERE o.queue = j.queue AND o._open_debounce = j._open_debounce);
    END IF;

    -- Insert the job, or else replace the payload of the one in the key's open slot. If that one cannot take
    -- it, stint._replace_payload empties the slot instead, and the insert is tried again.
    LOOP
        inserted := stint._insert_job(j) IS NOT NULL;
        IF named_tenant IS NOT NULL THEN
            other := (SELECT r.id FROM stint._rivals(j.queue, j._open_debounce, NULL) AS r
                      WHERE stint._named_tenant(r.tenant, r._extras) <> named_tenant LIMIT 1);
            IF other IS NOT NULL THEN
                PERFORM stint._refuse('other_tenant', format('job %s: ', other));
            END IF;
        END IF;
        EXIT WHEN inserted;
        other := stint._replace_payload(j);
        IF other IS NOT NULL THEN
            RETURN other;
        END IF;
    END LOOP;

    PERFORM stint._supersede(j.queue, j._open_debounce, named_tenant, just_enqueued => true);
    RETURN j.id;
END
$$;

COMMENT ON FUNCTION stint._debounce IS
    'Replaces the payload of the unclaimed job that has a debounce key, or makes a job. Returns its id.';
