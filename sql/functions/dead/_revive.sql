CREATE OR REPLACE FUNCTION stint._revive(
    d stint.dead_letters, now timestamptz, new_payload jsonb, risks_taken jsonb, new_outbound_key boolean, wakes boolean
) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs := stint._job_of(d);
BEGIN
    j.run_at := now;
    j.payload := coalesce(new_payload, d.payload);
    j.possible_duplicate := stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason);
    j.options := nullif(d.options - 'expires_at', '{}');
    j._wakes := wakes;
    j._open_debounce := stint._debounce_slot(d.debounce_key, d._extras ->> 'topic', d.id);
    -- A transactional attempt's checkpoint tells of work that was rolled back.
    IF new_payload IS NOT NULL OR d._guarantee = 't' THEN
        j.checkpoint := NULL;
    END IF;
    IF risks_taken IS NOT NULL OR new_outbound_key THEN
        j._extras := coalesce(d._extras, '{}') || jsonb_strip_nulls(jsonb_build_object(
            'forced', (SELECT jsonb_agg(DISTINCT r)
                       FROM jsonb_array_elements(coalesce(d._extras -> 'forced', '[]') || risks_taken) AS r),
            'outbound_key', CASE WHEN new_outbound_key THEN gen_random_uuid() END));
    END IF;
    -- The replay gives up the blockers that are lost. The others still hold the job.
    IF d.reason = 'blocker_lost' AND d._guarantee IS NULL THEN
        j.options := nullif(coalesce(j.options, '{}') || jsonb_strip_nulls(jsonb_build_object('after', (
            SELECT jsonb_agg(b.blocker_id) FROM stint.blockers AS b
            WHERE b.job_id = d.id AND b.state <> 'lost'))), '{}');
    END IF;
    IF d._extras ? 'parent' THEN
        PERFORM stint._reopen_child(d.id);
    END IF;
    PERFORM stint._insert_job(j);
END
$$;

COMMENT ON FUNCTION stint._revive IS 'Makes a job again of a dead letter that the caller has deleted.';
