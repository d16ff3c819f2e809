-- It runs as its caller, who may be allowed to see more of other sessions than the schema's owner.
-- Every role sees how many transaction ids a session holds back, but not always since when.
CREATE OR REPLACE FUNCTION stint._server_facts() RETURNS jsonb
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    nodes jsonb;
BEGIN
    -- Citus has this function.
    IF has_function_privilege(to_regproc('run_command_on_workers'), 'EXECUTE') THEN
        SELECT jsonb_agg(jsonb_build_object(
            'address', n.nodename || ':' || n.nodeport, 'error', CASE WHEN NOT n.success THEN n.result END,
            'prepared', CASE WHEN n.success THEN nullif(n.result, '')::jsonb END))
        INTO nodes FROM run_command_on_workers($command$
            SELECT jsonb_build_object('name', gid, 'seconds', date_part('epoch', now() - prepared),
                                      'count', count(*) OVER ())
            FROM pg_prepared_xacts WHERE database = current_database() ORDER BY prepared LIMIT 1$command$) AS n;
    END IF;

    RETURN jsonb_build_object(
        'nodes', nodes,
        'settings', ARRAY(
            SELECT jsonb_build_object('name', s.name, 'value', s.setting) FROM pg_settings AS s
            WHERE s.name IN ('fsync', 'full_page_writes', 'synchronous_commit', 'default_transaction_isolation',
                             'autovacuum')
            UNION ALL
            SELECT jsonb_build_object(
                'name', split_part(c, '=', 1), 'value', lower(split_part(c, '=', 2)), 'role', r.rolname)
            FROM pg_db_role_setting AS s JOIN pg_roles AS r ON r.oid = s.setrole, unnest(s.setconfig) AS c
            WHERE s.setdatabase IN (0, (SELECT d.oid FROM pg_database AS d WHERE d.datname = current_database()))
              AND split_part(c, '=', 1) IN ('synchronous_commit', 'default_transaction_isolation')
              AND r.rolname <> session_user AND has_function_privilege(r.oid, 'stint.enqueue'::regproc, 'EXECUTE')),
        'unlogged', ARRAY(
            SELECT c.oid::regclass::text FROM pg_class AS c
            WHERE c.relnamespace = 'stint'::regnamespace AND c.relkind = 'r' AND c.relpersistence = 'u' ORDER BY 1),
        'notifications', jsonb_build_object(
            'usage', pg_notification_queue_usage(),
            'max_pages', coalesce(current_setting('max_notify_queue_pages', true)::integer, 1 << 20),
            -- A worker's listener holds a shared advisory lock on its id, which every role can see.
            -- Only some can see that a session is stuck in sending to its client.
            'stuck', ARRAY(
                SELECT jsonb_build_object(
                    'pid', a.pid, 'role', a.usename, 'application', a.application_name, 'worker', w.name)
                FROM pg_stat_activity AS a
                LEFT JOIN pg_locks AS k ON k.pid = a.pid AND a.datname = current_database()
                      AND k.locktype = 'advisory' AND k.objsubid = 1 AND k.mode = 'ShareLock'
                LEFT JOIN stint.workers AS w ON w.id = k.classid::bigint << 32 | k.objid::bigint
                WHERE a.state = 'idle' AND a.wait_event = 'ClientWrite'
                   OR a.state IS NULL AND k.pid IS NOT NULL AND (w.expires_at > statement_timestamp()) IS NOT TRUE
                ORDER BY a.pid)),
        -- stint.acknowledge puts its transaction's time in the key of a lock.
        'acknowledgers', ARRAY(
            SELECT jsonb_build_object(
                'name', k.pid::text, 'role', a.usename, 'application', a.application_name,
                'seconds', date_part('epoch', statement_timestamp())::bigint % 2147483648 - k.objid::bigint)
            FROM pg_locks AS k JOIN pg_stat_activity AS a ON a.pid = k.pid AND a.datname = current_database()
            WHERE k.locktype = 'advisory' AND k.classid = 1937008962 AND k.objsubid = 2 ORDER BY k.objid),
        'holders', ARRAY(
            SELECT to_jsonb(h) FROM (
                SELECT 'session', a.pid::text, a.usename, a.application_name,
                       date_part('epoch', statement_timestamp() - a.xact_start),
                       greatest(age(a.backend_xmin), age(a.backend_xid)), age(a.backend_xid)
                FROM pg_stat_activity AS a
                WHERE (a.backend_xmin IS NOT NULL OR a.backend_xid IS NOT NULL)
                  AND a.usesysid IS NOT NULL AND a.pid <> pg_backend_pid()
                  AND coalesce(a.datname = current_database(), true)
                  AND a.pid NOT IN (SELECT v.pid FROM pg_stat_progress_vacuum AS v)
                UNION ALL
                SELECT 'prepared transaction', p.gid, p.owner, NULL,
                       date_part('epoch', statement_timestamp() - p.prepared), age(p.transaction), age(p.transaction)
                FROM pg_prepared_xacts AS p WHERE p.database = current_database()
                UNION ALL
                SELECT 'replication slot', s.slot_name, NULL, NULL, NULL, age(s.xmin), NULL
                FROM pg_replication_slots AS s WHERE s.xmin IS NOT NULL
            ) AS h (kind, name, role, application, seconds, transactions, own_age)
            -- A transaction that has written makes every later snapshot seem as old as itself.
            ORDER BY h.transactions DESC, h.own_age DESC NULLS LAST, h.seconds DESC NULLS LAST));
END
$$;

COMMENT ON FUNCTION stint._server_facts IS
    'The settings that stint''s guarantees rest on, and whatever holds back vacuum or notifications. Access: reader.';
