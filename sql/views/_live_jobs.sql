CREATE OR REPLACE VIEW stint._live_jobs AS
SELECT * FROM stint.jobs UNION ALL SELECT * FROM stint._waiting_jobs;

COMMENT ON VIEW stint._live_jobs IS 'Every live job, read in one snapshot, so that none is missed as it is released.';
