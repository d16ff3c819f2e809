-- Outside services remember these keys, so no derivation may ever change. For a job with no _extras the worker
-- computes the last one, from the id and created_at, by itself.
CREATE OR REPLACE FUNCTION stint._outbound_key(j stint.jobs) RETURNS uuid
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    name bytea := convert_to(j.queue, 'UTF8') || decode('00', 'hex');
    hash bytea;
BEGIN
    IF j._extras ? 'outbound_key' THEN
        RETURN j._extras ->> 'outbound_key';
    ELSIF j._extras ? 'outbound_by_key' AND j.idempotency_key IS NOT NULL THEN
        hash := sha256(name || 'k' || convert_to(j.idempotency_key, 'UTF8'));
    ELSE
        hash := sha256(name || 'i' || int8send(j.id) || int8send((extract(epoch FROM j.created_at) * 1000000)::bigint));
    END IF;
    -- A version 8 UUID.
    hash := set_byte(set_byte(hash, 6, get_byte(hash, 6) & 15 | 128), 8, get_byte(hash, 8) & 63 | 128);
    RETURN encode(substr(hash, 1, 16), 'hex');
END
$$;

COMMENT ON FUNCTION stint._outbound_key IS 'The idempotency key that a job gives to outside services.';
