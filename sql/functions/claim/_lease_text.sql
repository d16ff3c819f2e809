-- A token covers a whole claim, and readers can see it. So an application is given this in its place: the job's id,
-- and then in hex a keyed hash of the id and the token (32 digits), the database's mark (8) and a checksum (4). The
-- last two only let stint._refuse_lease say what is wrong with one.
CREATE OR REPLACE FUNCTION stint._lease_text(job_id bigint, token bigint) RETURNS text
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    key text := concat((SELECT k.key FROM stint._lease_key AS k WHERE k.one), current_database());
    body text := job_id || '_'
        || left(encode(sha256(convert_to(key || ':' || job_id || ':' || token, 'UTF8')), 'hex'), 32)
        || left(encode(sha256(convert_to(key, 'UTF8')), 'hex'), 8);
BEGIN
    RETURN body || left(encode(sha256(body::bytea), 'hex'), 4);
END
$$;

COMMENT ON FUNCTION stint._lease_text IS 'What stint.acknowledge takes for one attempt of one job.';
