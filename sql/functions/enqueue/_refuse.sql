CREATE OR REPLACE FUNCTION stint._refuse(fault text, place text DEFAULT '') RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    refusal record;
BEGIN
    SELECT * INTO STRICT refusal FROM (VALUES
        ('queue', 'ST400', 'a queue name must be 1 to 128 bytes', 'Name the type of job, such as ''charges''.'),
        ('payload', 'ST400', 'the payload is NULL', 'Pass ''{}'' for a job that needs none.'),
        ('payload_size', 'ST413', 'the payload is over 1 MiB', 'Store the data and pass a reference to it.'),
        ('result_size', 'ST413', 'the result is over 1 MiB', 'Store the data and pass a reference to it.'),
        ('idempotency_key', 'ST400', 'idempotency_key must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer key.'),
        ('correlation_id', 'ST400', 'correlation_id must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer id.'),
        ('ordering_key', 'ST400', 'ordering_key must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer key.'),
        ('tenant', 'ST400', 'tenant must be 1 to 512 bytes', 'Pass NULL for none, or a hash of a longer name.'),
        ('debounce_key', 'ST400', 'debounce_key must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer key.'),
        ('run_at', 'ST400', 'run_at must be in the years 1 to 9999', 'Pass NULL to run the job now.'),
        ('priority', 'ST400', 'priority must be from -100 to 100', 'Lower runs first; the default is 0.'),
        ('max_attempts', 'ST400', 'max_attempts must be at least 1', 'Pass NULL to leave it to the handler.'),
        ('metadata', 'ST400', 'metadata must be a JSON object', 'Pass something like ''{"source": "web"}''.'),
        ('metadata_size', 'ST413', 'the metadata is over 16 KiB', 'Move the data into the payload.'),
        ('options', 'ST400', 'options must be a JSON object', 'Pass NULL for none.'),
        ('both_keys', 'ST400', 'a job cannot have both idempotency_key and debounce_key',
         'Use idempotency_key to keep the first payload, or debounce_key to keep the last.'),
        ('unique_key', 'ST400', 'unique_key must be text of 1 to 512 bytes',
         'Leave it out for none, or pass a hash of a longer key.'),
        ('unique_and_idempotent', 'ST400', 'a job cannot have both unique_key and idempotency_key',
         'Use unique_key for one job at a time, or idempotency_key for one job in all.'),
        ('unique_and_debounced', 'ST400', 'a job cannot have both unique_key and debounce_key',
         'Use unique_key to keep the first payload, or debounce_key to keep the last.'),
        ('keep_earliest', 'ST400', 'keep_earliest must be true or false', 'Write it without quotes.'),
        ('keep_earliest_alone', 'ST400', 'keep_earliest needs a debounce_key',
         'Give the key of the job whose time is to be kept.'),
        ('signal_name', 'ST400', 'a signal''s name must be 1 to 128 bytes', 'Give the name that the flow awaits.'),
        ('signal_key', 'ST400', 'a signal''s key must be 1 to 512 bytes', 'Pass NULL for none.'),
        ('signals_unread', 'ST429', 'it has 1,000 signals that it has not read',
         'Check that the flow awaits a signal of this name, and that a worker serves its queue.'),
        ('lease_empty', 'ST400', 'the lease is empty',
         'Pass the header Stint-Lease or the variable STINT_LEASE. Its queue needs "guarantee: transactional".'),
        ('lease_garbled', 'ST400', 'this is no lease, or one that was cut or changed',
         'Pass the header Stint-Lease or the variable STINT_LEASE just as it came.'),
        ('lease_elsewhere', 'ST400', 'the lease is of a job in another database',
         'Connect to the database that holds the queue. Only there can an effect commit with its job.'),
        ('acknowledged_alone', 'ST400', 'stint.acknowledge ran in autocommit, apart from the job''s writes',
         'Run BEGIN, stint.acknowledge, the writes and COMMIT on one connection, and not each on a pool.'),
        ('other_tenant', 'ST409', 'it has this key for another tenant',
         'Keys are unique within a queue, whatever the tenant. Put the tenant''s name in the key.'),
        ('key_cancelling', 'ST409', 'it has this key, and is being cancelled',
         'Use a new key. If the job cannot have had an outside effect, its key is free once it has stopped.'),
        ('key_cancelled', 'ST409', 'it was cancelled or expired, and keeps this key because it may have had its effect',
         'Ask the outside service whether it did. To send it again, use a new key.')
    ) AS r (name, code, message, hint) WHERE r.name = fault;
    RAISE EXCEPTION '%', place || refusal.message USING ERRCODE = refusal.code, HINT = refusal.hint;
END
$$;

COMMENT ON FUNCTION stint._refuse IS 'Raises the error for a rule, such as one that stint._fault named.';
