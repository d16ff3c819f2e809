-- A producer waits here for a transaction that is taking the key or ending its job, but never the other way round:
-- DO NOTHING leaves the holder's row unlocked.
CREATE OR REPLACE FUNCTION stint._take_unique_key(job_id bigint, queue text, key text, topic text) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    holder bigint;
    state text;
BEGIN
    topic := coalesce(topic, '');
    LOOP
        INSERT INTO stint._unique_keys (job_id, queue, key, topic) VALUES (job_id, queue, key, topic)
        ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN job_id;
        END IF;

        SELECT u.job_id, stint._state(u.job_id) INTO holder, state FROM stint._unique_keys AS u
        WHERE u.queue = queue AND u.key = key AND u.topic = topic;
        -- The holder has ended since the insert, or is past its expiry and ends now.
        CONTINUE WHEN NOT FOUND OR stint._expire_now(ARRAY[holder]);
        -- A dead letter has its key only in the transaction that is replaying it.
        IF stint._is_live(state) OR state = 'dead' THEN
            RETURN holder;
        END IF;
        -- Someone deleted the job by hand.
        DELETE FROM stint._unique_keys AS u
        WHERE u.queue = queue AND u.key = key AND u.topic = topic AND u.job_id = holder;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._take_unique_key IS
    'Gives a unique key to a job unless a live job has it, and returns the id of the one that has it then.';
