CREATE OR REPLACE FUNCTION stint._repair() RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = notice
SET jit = off
AS $$
DECLARE
    kinds text[];
    details text[];
    detail text;
    behind regclass;
    emptied boolean;
BEGIN
    SELECT array_agg(d.kind), array_agg(d.detail) INTO kinds, details FROM stint._damage(true) AS d;

    INSERT INTO stint._chores VALUES ('rescue', '-infinity') ON CONFLICT DO NOTHING;
    emptied := FOUND;
    -- A dump may have a role's privileges and not its row: it had no data, or the role had just been
    -- renamed. One function that only that access allows shows which the role had.
    INSERT INTO stint._access (role, access)
    SELECT pg_get_userbyid(a.grantee), m.access
    FROM (VALUES ('producer', 'stint.cancel'::regproc), ('worker', 'stint._deregister'::regproc),
                 ('operator', 'stint.discard'::regproc), ('reader', 'stint._server_facts'::regproc)) AS m (access, mark)
    JOIN pg_proc AS p ON p.oid = m.mark, aclexplode(p.proacl) AS a
    WHERE (emptied OR m.access IN (SELECT g.access FROM stint._grantees() AS g WHERE g.role_id IS NULL AND NOT g.stale))
      AND a.grantee NOT IN (0, p.proowner)
      AND a.grantee IN (SELECT (aclexplode(c.relacl)).grantee FROM pg_class AS c
                        WHERE c.oid = 'stint._migrations'::regclass)
      AND NOT EXISTS (SELECT FROM stint._grantees() AS g WHERE g.role_id = a.grantee)
    ON CONFLICT DO NOTHING;
    IF FOUND OR 'grants' = ANY (kinds) THEN
        PERFORM stint._apply_grants();
    END IF;

    PERFORM setval('stint._depth_limited', 1) FROM stint.queues AS q WHERE q.max_depth IS NOT NULL LIMIT 1;
    IF 'ids' = ANY (kinds) THEN
        FOR behind IN SELECT s.sequence FROM stint._sequences_behind() AS s LOOP
            -- This changes nothing. Its lock waits for the transactions that have drawn an id, and
            -- keeps others from drawing one, which setval could otherwise take back.
            EXECUTE format('ALTER SEQUENCE %s NO CYCLE', behind);
            PERFORM setval(behind, s.highest) FROM stint._sequences_behind() AS s WHERE s.sequence = behind;
        END LOOP;
        PERFORM stint._renumber(ARRAY(SELECT stint._reused_ids(NULL)));
        DELETE FROM stint._depths;
    END IF;

    IF 'citus' = ANY (kinds) THEN
        PERFORM stint._join_citus();
    END IF;

    FOREACH detail IN ARRAY coalesce(details, '{}') LOOP
        RAISE NOTICE 'repaired the stint schema' USING ERRCODE = 'ST200', DETAIL = detail;
    END LOOP;
    IF details IS NOT NULL THEN
        INSERT INTO stint.audit_log (action, details) VALUES ('repair_schema', jsonb_build_object('damage', details));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._repair IS 'Puts right what stint._damage finds. Every migration ends with it.';
