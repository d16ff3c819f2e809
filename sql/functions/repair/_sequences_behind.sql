-- A sequence is read after the snapshot was taken, so a sound one is past every id that can be seen.
CREATE OR REPLACE FUNCTION stint._sequences_behind() RETURNS TABLE (sequence regclass, next_id bigint, highest bigint)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
DECLARE
    search text;
BEGIN
    FOR sequence, search IN
        SELECT u.sequence, string_agg(format('(SELECT max(%1$I) FROM %2$s WHERE %1$I >= $1)', u.name, u.relation), ', ')
        FROM (SELECT 'stint._job_ids'::regclass, j.relation::regclass, j.name
              FROM (VALUES ('stint.jobs', 'id'), ('stint.dead_letters', 'id'), ('stint.finished_jobs', 'id'),
                           ('stint._outcomes', 'job_id'), ('stint.audit_log', 'job_id'), ('stint._depths', 'as_of_id'),
                           ('stint._waiting_jobs', 'id'), ('stint._blockers', 'job_id'),
                           ('stint._blockers', 'blocker_id')
                   ) AS j (relation, name)
              UNION ALL
              SELECT d.objid, a.attrelid, a.attname::text
              FROM pg_depend AS member
              JOIN pg_depend AS d ON d.classid = 'pg_class'::regclass AND d.objid = member.objid AND d.deptype = 'i'
              JOIN pg_attribute AS a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid AND a.attidentity <> ''
              WHERE member.refclassid = 'pg_namespace'::regclass AND member.refobjid = 'stint'::regnamespace
        ) AS u (sequence, relation, name)
        GROUP BY u.sequence ORDER BY u.sequence::text
    LOOP
        EXECUTE format('SELECT last_value + is_called::integer FROM %s', sequence) INTO next_id;
        EXECUTE format('SELECT greatest(%s)', search) INTO highest USING next_id;
        IF highest IS NOT NULL THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._sequences_behind IS 'The sequences that would hand out an id which is already in use.';
