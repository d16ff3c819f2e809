name: shop
x-outside: &outside
  guarantee: at-least-once
  timeout: 60s
  max_attempts: 3
  backoff: {base: 250ms, cap: 2h30m}
worker:
  concurrency: 20
  lease: 15s
  shutdown_grace: 25s
  poll_only: false
queues:
  ledger:
    sql: post_to_ledger
    owner: payments
    max_running: 5
    max_depth: null
    keep_finished: 7d
    on_dead: alerts
    schema:
      type: object
      required: [cents]
      properties:
        cents: {type: integer, minimum: 1}
  expire:
    sql: DELETE FROM sessions WHERE expires_at < ($2->>'tick')::timestamptz
  views:
    batch: 500
    sql: INSERT INTO views (page) SELECT p->>'page' FROM jsonb_array_elements($1) AS p
  alerts:
    sql: >
      SELECT $1->>'queue' AS queue,
             $1->>'reason' AS reason
  hooks:
    <<: *outside
    http: ${HOOKS_URL}/hooks
    secret: ${WEBHOOK_SECRET}
    headers:
      Authorization: Bearer ${API_TOKEN}
  thumbnails:
    command: [sh, thumbnail.sh, --small]
    guarantee: at-most-once
    concurrency: 2
    env: {QUALITY: "${QUALITY:-80}"}
  charges:
    rate: 100
    burst: 10
    limit_group: bank
    max_running_per_tenant: 2
    max_debounce: 90s
    hold_on_dead: true
    keep_keys: 60d
schedules:
  leap_night: {cron: "0 3 29 2 *", queue: expire, payload: {close_day: true}}
  leap_day:
    cron: "30 9 29 feb *"
    zone: Europe/Berlin
    queue: ledger
    payload: {cents: 1}
    missed: all
    max_missed: 3
    skip_if_unfinished: true
subscriptions:
  page.viewed: [views, hooks]
