#!/usr/bin/env bash
# Run from this folder, in a checkout of the release, with DATABASE_URL naming an empty database as a superuser.
set -euo pipefail
go run . fill
pg_dump --inserts --no-owner --encoding=UTF8 "$DATABASE_URL" | grep -Ev '^\\(un)?restrict ' >../database.sql
go run . finish >../handled.jsonl
