-- An at-least-once handler that gave up for good may have got part of the way.
CREATE OR REPLACE FUNCTION stint._may_have_sent(possible_duplicate boolean, guarantee "char", reason text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT possible_duplicate OR (guarantee = 'l' AND reason = 'permanent') IS TRUE
$$;

COMMENT ON FUNCTION stint._may_have_sent IS 'Whether any attempt of a dead letter may have had an outside effect.';
