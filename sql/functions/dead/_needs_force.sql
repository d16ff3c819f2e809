CREATE OR REPLACE FUNCTION stint._needs_force(reason text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce(reason IN ('outcome_unknown', 'unrecorded'), false)
$$;

COMMENT ON FUNCTION stint._needs_force IS
    'Whether a dead letter with this reason may have had an effect that must not be repeated by accident.';
