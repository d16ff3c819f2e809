-- Everything that follows from a job's end happens here, in the same transaction: its line moves on, older dead
-- letters of its keys are marked as overtaken, its side tables are cleared, a dead letter gets its follow-up,
-- its tenant's breaker closes, and its flow and the jobs that wait for it are released or told.
--
-- Every way out of stint.jobs calls this once the jobs are in their new table. To stay fast, an acknowledgement
-- calls it only for a job that has an ordering key, a debounce key, options or _extras.
CREATE OR REPLACE FUNCTION stint._on_end(ids bigint[], dead boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    e record;
    expiring bigint[];
    failed bigint[];
    linked bigint[];
    healthy bigint[];
    children bigint[];
BEGIN
    FOR e IN
        WITH ended AS (
            SELECT * FROM stint._outcome_of(ids, dead)
        ), turns AS (
            -- For stint._unpark. An empty key, for a dead letter that holds its line, makes it call
            -- stint._release_lines.
            INSERT INTO stint._turns (queue, ordering_key)
            SELECT DISTINCT j.queue, CASE WHEN j.holds_line THEN '' ELSE j.ordering_key END
            FROM ended AS j WHERE j.ordering_key IS NOT NULL
        ), overtaking AS (
            INSERT INTO stint._dead_keys
            SELECT o.* FROM ended AS j, stint._overtakes(j.id, j.queue, j.ordering_key, j.debounce_key, j.metadata) AS o
            WHERE (SELECT true FROM stint._dead_keys AS k ORDER BY k.job_id LIMIT 1)
              AND j.may_have_had_effect AND num_nonnulls(j.ordering_key, j.debounce_key) > 0
            ON CONFLICT DO NOTHING
        ), listed AS (
            INSERT INTO stint._unsuccessful (job_id, state, queue)
            SELECT j.id, j.state, j.queue FROM ended AS j WHERE j.state NOT IN ('succeeded', 'dead')
        )
        SELECT * FROM ended AS j WHERE j.state <> 'succeeded' OR num_nonnulls(j.debounce_key, j.options, j.extras) > 0
    LOOP
        IF e.state <> 'succeeded' THEN
            failed := failed || e.id;
        ELSIF e.extras ? 'linked' THEN
            linked := linked || e.id;
        END IF;
        IF e.extras ? 'breaker' AND e.state = 'succeeded' THEN
            healthy := healthy || e.id;
        END IF;
        IF e.extras ? 'parent' THEN
            children := children || e.id;
        END IF;
        IF e.options ? 'expires_at' THEN
            expiring := expiring || e.id;
        END IF;
        IF e.debounce_key IS NOT NULL OR e.options ? 'unique_key' THEN
            PERFORM stint._release_key(e.id, e.queue, coalesce(e.debounce_key, e.options ->> 'unique_key'),
                                       e.extras ->> 'topic', is_unique => e.debounce_key IS NULL);
        END IF;
        IF dead THEN
            PERFORM stint._enqueue_follow_up(e.id);
        ELSIF NOT e.may_have_had_effect THEN
            -- The job had no effect, so its key may be used again. If it was a follow-up, it no longer stands in
            -- the way of replaying its dead letter.
            IF e.idempotency_key IS NOT NULL THEN
                PERFORM stint._free_key(e.queue, e.idempotency_key, e.id, in_history => true),
                        stint._release_key(e.id, e.queue, e.idempotency_key, chr(31), is_unique => false);
            END IF;
            IF e.producer = 'stint' THEN
                DELETE FROM stint._follow_ups AS f WHERE f.job_id = ANY (ARRAY(
                    SELECT l.job_id FROM stint._follow_ups AS l WHERE l.follow_up_id = e.id FOR UPDATE SKIP LOCKED));
            END IF;
        END IF;
    END LOOP;
    IF expiring IS NOT NULL THEN
        DELETE FROM stint._expiries AS x WHERE x.job_id = ANY (expiring);
    END IF;
    IF healthy IS NOT NULL THEN
        PERFORM stint._close_breakers(healthy);
    END IF;
    IF children IS NOT NULL THEN
        PERFORM stint._track_children(children, dead);
    END IF;
    IF linked IS NOT NULL THEN
        PERFORM stint._free_waiters(linked);
    END IF;
    IF failed IS NOT NULL THEN
        PERFORM stint._note_failures(failed, dead);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._on_end IS 'Does what follows from these jobs having just finished, or having died.';
