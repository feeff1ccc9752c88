# The reference of every setting of `asz` and `asz-agent`, at its default. asz does not read this file: copy the lines
# that you want to change into asz.yaml in your config folder, without the # before them.
#
# An option wins over an ASZ_* variable (`ASZ_IDLE_GAP=5m`), and a variable over the files. Of the files, the first that
# sets a key wins: the one that --config or ASZ_CONFIG names, yours (~/.config/asz/asz.yaml on Linux), and the
# machine's (/etc/xdg/asz/asz.yaml). `exclude`, `no_content`, `skip_runtimes`, `mask_patterns` and `attr` add up across them.
# A duration has a unit: 250ms, 30s, 10m, 24h, 90d or 2w. `null` means "not set".

## The store and the listeners: asz

# A folder (SQLite) or a postgresql:// URL. Not set: your data folder (~/.local/share/asz/store on Linux).
#store: null

# A team's collector, at its pages' address. Commands that read, and `asz mcp`, then ask it in place of the store.
#url: null

# Pages and API. Every request needs a token once one exists, or when any listener is not on loopback.
#http: 127.0.0.1:8787
# Session Data from agents, OTLP over gRPC, and gRPC health.
#grpc: 127.0.0.1:4317
# OTLP over HTTP.
#otlp_http: 127.0.0.1:4318

# Host names, besides loopback's, that the HTTP listeners answer to. A listener on loopback refuses all others, so
# that a web page cannot read your history through DNS rebinding. Elsewhere, an empty list allows any name.
#allowed_hosts: []

# PEM files. With both, all three listeners speak TLS.
#tls_cert: null
#tls_key: null

# The largest request, before and after decompression.
#max_request_mib: 64
# How much may wait to be written. Past it, senders are told to retry later.
#max_queue_mib: 128
# Requests a second that one token may make.
#rate_limit: 500

# Where people open the pages, such as https://asz.example.com. Single sign-on, `asz-agent login` and links use it.
# Not set: the address of `http`.
#public_url: null
# A browser has to sign in again after this long.
#signin_lifetime: 24h
# How long the audit log keeps an event.
#audit_retention: 365d

# Single sign-on with OpenID Connect: docs/access.md. ASZ_SSO_CLIENT_SECRET keeps the secret out of the files.
#sso_issuer: null
#sso_client_id: null
#sso_client_secret: null
#sso_scopes: openid email profile
# The claim that names a new person's owner, and the one that lists their groups.
#sso_owner_claim: email
#sso_groups_claim: groups
# Who gets each role; nobody else gets in. An entry is a group, domain:example.com, email:ada@example.com, or '*' for
# everyone whom the provider knows.
#   sso_roles: {admin: [asz-admins], reader: [security], member: [engineering]}
#sso_roles: {}
#   sso_teams:
#     payments: {members: [payments], leads: [payments-leads]}
#sso_teams: {}
# How many processes may assemble beside the first, under load. Not set: one for each further core, up to 7.
#workers: null

# Sessions with no activity for this long are pruned, such as 90d, 6mo or 1y. Not set: they are kept.
#retention: null
# Other ages for an owner, a team or a project, and when only the text goes and the figures stay: docs/upkeep.md.
#   retention_rules: [{team: payments, drop_text_after: 30d, remove_after: 2y}]
#retention_rules: []

# A pause of this length ends a stretch of work. It is not counted as active time, and an unfinished Talk is forwarded after it.
#idle_gap: 10m
# A segment that never pauses is cut, between talks, after this long.
#fetch_period: 24h

# Two applications that use one thread id share a session. With true, its id is SERVICE/THREAD, so each has its own.
#separate_services: false
# More keys of spans and resources to label sessions with, for `--attr KEY=VALUE`. docs/frameworks.md lists the usual.
#session_attributes: []

# US dollars for a million tokens, for models with no list price or with your own. Run `asz rebuild` after a change.
#   prices:
#     my-model: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75, cache_write_1h: 6}
#     my-model fast: {input: 6, output: 30, cache_read: 0.6, cache_write: 7.5, web_search: 10}
# A speed or service tier follows the name. web_search is for a thousand searches. `asz prices` prints what is missing.
#prices: {}

# Each check's threshold, or `false` to turn it off. docs/measuring.md says what they find.
#checks:
#  repeated_failure: 3
#  error_run: 5
#  undone_edit: true
#  never_returned: true
#  no_reply: true
#  repeated_denial: 3
#  repeated_refusal: 3
#  still_failing: 2
#  repeated_compaction: 2
#  cache_collapse: 3
#  over_budget: 50

# Budgets and alerts, which asz serve and asz view apply. docs/alerts.md has every field.
#   alerts:
#     - {spending: 50, per: day, by: owner}
#     - {finding: any}
#     - {silent: 2h}
#alerts: []
# Where each alert is posted as JSON that Slack takes. ASZ_ALERT_WEBHOOK keeps it out of the files.
#alert_webhook: null
#alert_interval: 30s

# OpenTelemetry backends that `asz serve` and `asz view` send finished Talks to. docs/forwarding.md has every field.
#   forward:
#     - url: http://localhost:6006
#       content: false    # true also sends prompts, replies, arguments and results
#forward: []

# The model that `asz judge` asks. Nothing is sent until one is named. docs/annotations.md has every field.
#   judge:
#     model: qwen3
#     base_url: http://127.0.0.1:8080/v1
#     rubrics: [task-done, claim-backed]
#     sample_rate: 0.1    # asz serve and asz view then judge this share of the sessions that go idle
#judge: {}

# For search by meaning (docs/search.md): an ONNX sentence model on Hugging Face, or the full path of a folder with one.
#meaning_model: Xenova/all-MiniLM-L6-v2

## Reading this machine's files: asz-agent, asz view and asz collect

# This machine's name in the store. Not set: the host name that it had when it was first read.
#host: null

# Folders to read, by runtime. One that is not named here is read where its own variable says, such as
# CLAUDE_CONFIG_DIR, else at its usual place. docs/runtimes.md lists the names and the places.
#   roots:
#     claude-code: [~/.claude, /mnt/devbox/.claude]
#roots: {}

# Runtimes that are not read at all, such as [claude-desktop].
#skip_runtimes: []
# Runtimes that an upgrade added, and that an agent which shipped before may now send too. `asz sources` lists them.
#enable_runtimes: []

# Project folders or globs, each with everything below it. With `include`, only those are read; `exclude` wins.
#include: []
#exclude: []

# `none` sends and stores figures, and no text. A collector with `none` demands it of every sender.
#content: all
# Project folders or globs that get `content: none`, while the others keep their text.
#no_content: []

# Mask keys, tokens and passwords before anything is stored or sent.
#mask: true
# Your own regular expressions (RE2) to mask. They apply even with `mask: false`.
#mask_patterns: []

# `events` uses the system's file notifications. Network and container mounts give none, and need `poll`.
#watch: events
#poll_interval: 2s
# How often every folder is walked again, in case a notification was lost.
#rescan_interval: 15m

# debug, info, warning or error. Logs never hold text from a transcript.
#log_level: info

## Sending: asz-agent

# The collector: HOST:PORT for gRPC, or the URL of its pages for HTTP/1.1, which also goes through HTTPS_PROXY.
#collector: 127.0.0.1:4317
# From `asz token create NAME --scope ingest`. ASZ_TOKEN keeps it out of the files.
#token: null
# Connect with TLS. `tls_ca` is a PEM file of authorities to trust in place of the system's, and implies `tls`.
#tls: false
#tls_ca: null
# Without TLS, a token is sent only to loopback, unless this is true.
#allow_cleartext_token: false

# Cursors and the spool. Not set: your state folder (~/.local/state/asz/agent on Linux).
#state_dir: null
# What is read while the collector is away waits here. When the spool is full, the rest waits in the runtime's files.
#spool_mib: 512
# How long the agent keeps sending after a signal to stop, or after the command of `asz-agent run` has ended.
#flush_timeout: 8s

# Labels for the sessions that are sent, such as [team=payments]. In a CI job, those of docs/ci.md are added.
#attr: []
# A short-lived machine fires no `silent` alert, and leaves the list of machines when it ends.
# Not set: true under `asz-agent run`, on GitHub Actions and on GitLab CI.
#ephemeral: null
