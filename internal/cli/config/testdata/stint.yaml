# Every key, once.
name: billing
worker:
  concurrency: 50
  lease: 20s
  shutdown_grace: 1m
  poll_only: false
settings:
  keep_audit: 365d

x-outside: &outside
  guarantee: at-least-once
  timeout: 10s

queues:
  ledger:
    sql: |
      SELECT post_to_ledger($1) -- café
    concurrency: 4
    max_attempts: 5
    backoff: {base: 1s, cap: 10m}
    schema:
      type: object
      required: [cents]
      properties:
        cents: {type: integer, minimum: 1}
        email: {type: string, format: email}
  views:
    sql: count_views
    batch: 500
  hooks:
    <<: *outside
    guarantee: at-most-once
    http: https://example.com/hooks
    headers:
      Authorization: Bearer ${TOKEN}
    secret: ${SIGNING_KEY}
  reports:
    <<: *outside
    command: [sh, -c, "echo $${HOME} ${SIZE:-small}"]
    dir: .
    env: {MODE: "${TOKEN}"}
  charges:
    owner: Zoë
    max_running: ${LIMIT}
    max_running_per_tenant: 2
    rate: 0.5
    burst: 3
    limit_group: stripe
    max_depth: null
    max_debounce: 90s
    hold_on_dead: true
    on_dead: hooks
    keep_finished: 7d
    keep_keys: 1d12h

schedules:
  nightly:
    cron: "0 3 * * *"
    zone: Europe/Berlin
    queue: ledger
    payload: {cents: 12345678901234567890123, price: 1.10, country: NO, day: 2030-01-02, id: "7"}
    missed: all
    max_missed: 3
    skip_if_unfinished: true

subscriptions:
  order.paid: [ledger, hooks]
