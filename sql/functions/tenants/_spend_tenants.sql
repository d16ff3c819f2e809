CREATE OR REPLACE FUNCTION stint._spend_tenants(
    queue text, tids tid[], rooms jsonb, now timestamptz, OUT counted boolean, OUT failing text[]
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    WITH taken AS MATERIALIZED (
        SELECT t.tenant, t.ids, r.rule, (r.rule -> 'tokens')::double precision - cardinality(t.ids) AS tokens
        FROM (SELECT coalesce(j.tenant, '') AS tenant, array_agg(j.id) AS ids FROM stint.jobs AS j
              WHERE j.ctid = ANY (tids) AND rooms ? coalesce(j.tenant, '') GROUP BY 1) AS t,
             LATERAL (SELECT rooms -> t.tenant) AS r (rule)
    ), spent AS (
        INSERT INTO stint._tenant_states AS s (
            queue, tenant, tokens, refilled_at, idle_at, job_ids, version, tried_at, trial_id)
        SELECT queue, t.tenant, t.tokens, now,
               now + make_interval(secs => CASE WHEN t.tokens IS NULL THEN 0 ELSE least(
                   ((t.rule -> 'burst')::integer - t.tokens) / (t.rule -> 'rate')::double precision, 1e9) END),
               CASE WHEN t.rule ? 'job_ids'
                    THEN ARRAY(SELECT jsonb_array_elements(t.rule -> 'job_ids')::bigint) || t.ids END,
               (t.rule -> 'version')::bigint,
               CASE WHEN t.rule ? 'try_at' THEN now END, CASE WHEN t.rule ? 'try_at' THEN t.ids[1] END
        FROM taken AS t WHERE t.rule ?| '{tokens, job_ids, try_at}'
        ON CONFLICT ON CONSTRAINT _tenant_states_pkey DO UPDATE
        SET tokens = excluded.tokens, refilled_at = excluded.refilled_at, idle_at = excluded.idle_at,
            job_ids = excluded.job_ids, version = excluded.version, tried_at = excluded.tried_at,
            trial_id = excluded.trial_id
    )
    SELECT bool_or(t.rule ?| '{job_ids, try_at}') IS TRUE, array_agg(t.tenant) FILTER (WHERE t.rule ? 'failing')
    INTO counted, failing FROM taken AS t;
END
$$;

COMMENT ON FUNCTION stint._spend_tenants IS
    'Counts jobs that are about to be leased against their tenants'' rooms. counted says whether the end of any of '
    'them makes room for another, and failing lists the tenants that have failures.';
