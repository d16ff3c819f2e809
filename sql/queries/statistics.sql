-- name: RecordStatistics :exec
SELECT stint._record_statistics(sqlc.arg(source)::bigint, sqlc.arg(number)::bigint, sqlc.arg(age_us)::bigint,
                                sqlc.arg(batch)::text::jsonb);
