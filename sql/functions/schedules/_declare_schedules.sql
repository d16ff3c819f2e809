-- A process calls this when it starts and every few seconds after. Versions of a set are ranked
-- by when each was first seen, so an old process that restarts does not outrank a new one, and
-- a rollback takes effect when the last new process has gone.
CREATE OR REPLACE FUNCTION stint._declare_schedules(
    declarer bigint, new_source text, new_digest text, definitions jsonb, lease_seconds double precision
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now timestamptz;
    me stint._declarations;
    outranked text[];
    declared text[];
    clash record;
    s stint.schedules;
BEGIN
    PERFORM pg_advisory_xact_lock(1937008960, 0);
    now := clock_timestamp();
    -- An expiry further off than a lease comes from a clock that has since gone back.
    UPDATE stint._declarations AS d SET expires_at = now + make_interval(secs => lease_seconds)
    WHERE d.expires_at > now + interval '1 minute';

    SELECT * INTO me FROM stint._declarations AS d WHERE d.id = declarer;
    IF FOUND THEN
        UPDATE stint._declarations AS d SET expires_at = now + make_interval(secs => lease_seconds)
        WHERE d.id = declarer;
        -- After an outage the others have lapsed too. They get a round to come back.
        IF me.expires_at < now THEN
            RETURN;
        END IF;
    ELSE
        SELECT e ->> 'name' AS name, source INTO clash
        FROM jsonb_array_elements(definitions) AS e, stint._other_source(e, new_source) AS source
        WHERE source IS NOT NULL LIMIT 1;
        IF FOUND THEN
            RAISE EXCEPTION 'schedule "%" is already declared by "%"', clash.name, clash.source
                USING ERRCODE = 'ST400', HINT = format(
                    'Give this one another name, such as "%s-%s". To move the schedule, first take it out of "%s", '
                    'or stop that and run "stint schedule delete".', new_source, clash.name, clash.source);
        END IF;

        -- A new version outranks the others even if the clock has gone back since they came.
        INSERT INTO stint._declarations (id, source, digest, names, first_seen, started_at, expires_at)
        SELECT declarer, new_source, new_digest, ARRAY(SELECT e ->> 'name' FROM jsonb_array_elements(definitions) AS e),
               coalesce(min(d.first_seen) FILTER (WHERE d.digest = new_digest),
                        greatest(now, max(d.first_seen) + interval '1 microsecond')),
               now, now + make_interval(secs => lease_seconds)
        FROM stint._declarations AS d WHERE d.source = new_source
        RETURNING * INTO me;
        DELETE FROM stint._declarations AS d
        WHERE d.expires_at < now - interval '1 day'
           OR (d.expires_at < now AND d.source = new_source AND d.digest = new_digest);
    END IF;

    -- A process that stopped is gone at once for its successor. Those that ran beside it wait
    -- out its lease, since it may only be restarting.
    SELECT coalesce(array_agg(DISTINCT n) FILTER (WHERE d.first_seen > me.first_seen), '{}'),
           coalesce(array_agg(DISTINCT n), '{}')
    INTO outranked, declared
    FROM (SELECT DISTINCT l.first_seen, l.names FROM stint._declarations AS l
          WHERE l.source = new_source AND l.expires_at > now AND coalesce(l.stopped_at > me.started_at, true)) AS d,
         unnest(d.names) AS n;

    PERFORM stint._put_schedule(e, new_source) FROM jsonb_array_elements(definitions) AS e
    WHERE e ->> 'name' <> ALL (outranked) AND stint._other_source(e, new_source) IS NULL;

    FOR s IN
        SELECT * FROM stint.schedules AS l WHERE l.source = new_source AND NOT l.removed AND l.name <> ALL (declared)
        FOR UPDATE
    LOOP
        PERFORM stint._drop_due_ticks(s);
        UPDATE stint.schedules AS l SET removed = true, next_at = NULL, _paused_from = NULL WHERE l.name = s.name;
        INSERT INTO stint.audit_log (action, queue, details)
        VALUES ('remove_schedule', s.queue, jsonb_build_object('schedule', s.name, 'source', new_source));
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._declare_schedules IS
    'Sets the schedules that no newer running process declares, and stops those of the source that no running process '
    'declares. Refuses a new process that names another source''s schedule. Access: operator, worker.';
