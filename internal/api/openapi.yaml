openapi: 3.1.0
info:
  title: Weir
  version: "1"
  summary: Bursts of jobs in, a fixed fleet-wide rate out.
  description: |
    Every error is an RFC 9457 problem whose `reason` is a fixed name, and whose `detail` gives the cause and the cure.
    429 and 503 carry `Retry-After`. Each operation names the scope that it needs; `admin` includes the others.
    An ingress with no tokens needs none.
servers:
  - url: /
tags:
  - {name: Jobs, description: "Submit, look up and cancel jobs."}
  - {name: Queues, description: "Settings, stats and controls."}
  - {name: Dead jobs, description: Jobs that ran out of attempts or can never succeed.}
  - {name: Leases, description: Pull jobs from any language.}
  - {name: Service, description: "Probes, metrics and pages."}

paths:
  /v1/queues/{queue}/jobs:
    parameters: [$ref: "#/components/parameters/Queue"]
    post:
      operationId: submit
      tags: [Jobs]
      summary: Submit one job
      description: The `Content-Type`, `traceparent`, `tracestate` and `ce-*` headers are kept with the job.
      security: [token: [submit]]
      parameters:
        - {name: Idempotency-Key, in: header, description: "A repeat gives the first id, or 422 with another payload. Quoted or not.", schema: {type: string}}
        - {name: Weir-Key, in: header, description: "The tenant, for per-key limits and fair turns. UTF-8, up to 256 bytes.", schema: {type: string}}
        - {name: Weir-Delay, in: header, description: A duration or an RFC 3339 time., schema: {type: string, examples: [90s, "2030-01-31T09:00:00Z"]}}
        - {name: Weir-TTL, in: header, description: The job expires unless it starts within this time., schema: {$ref: "#/components/schemas/Duration"}}
        - {name: Weir-Priority, in: header, schema: {$ref: "#/components/schemas/Priority"}}
        - {name: Weir-Cost, in: header, schema: {$ref: "#/components/schemas/Cost"}}
        - $ref: "#/components/parameters/Wait"
      requestBody:
        description: The payload, any bytes up to 512 KiB.
        content: {"*/*": {}}
      responses:
        "202":
          description: The job is on disk.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [id], properties: {id: {$ref: "#/components/schemas/ID"}}}
        "429": {$ref: "#/components/responses/RetryLater"}
        "503": {$ref: "#/components/responses/RetryLater"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/batch:
    parameters: [$ref: "#/components/parameters/Queue"]
    post:
      operationId: submitBatch
      tags: [Jobs]
      summary: Submit many jobs, each accepted or refused alone
      description: If no line is accepted, the answer is the first line's problem, with `accepted`, `refused` and `results` added.
      security: [token: [submit]]
      parameters: [$ref: "#/components/parameters/Wait"]
      requestBody:
        required: true
        description: Up to 10,000 lines or 32 MiB. The schema describes one line.
        content: {application/jsonl: {schema: {$ref: "#/components/schemas/BatchLine"}}}
      responses:
        "200": {description: Every line was accepted., content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        "207": {description: Some lines were accepted., content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        "429": {$ref: "#/components/responses/RetryLater"}
        "503": {$ref: "#/components/responses/RetryLater"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/Queue"
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getJob
      tags: [Jobs]
      summary: Look up a job
      security: [token: [read]]
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: cancelJob
      tags: [Jobs]
      summary: Cancel a job, or get 409 if it is too late
      security: [token: [admin]]
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues:
    get:
      operationId: listQueues
      tags: [Queues]
      summary: List the queues that the token covers, by name
      security: [token: [read]]
      responses:
        "200":
          description: The queues.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [queues], properties: {queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}:
    parameters: [$ref: "#/components/parameters/Queue"]
    get:
      operationId: getQueue
      tags: [Queues]
      summary: Get a queue's settings and stats
      security: [token: [read]]
      responses:
        "200": {$ref: "#/components/responses/Queue"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putQueue
      tags: [Queues]
      summary: Create a queue, or replace its settings
      security: [token: [admin]]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}
      responses:
        "200": {$ref: "#/components/responses/Queue"}
        "201": {$ref: "#/components/responses/Queue"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: patchQueue
      tags: [Queues]
      summary: Change some settings
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/MergePatch"}
      responses:
        "200": {$ref: "#/components/responses/Queue"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteQueue
      tags: [Queues]
      summary: Delete a queue, or get 409 if it holds jobs
      security: [token: [admin]]
      parameters:
        - {name: force, in: query, description: Delete its jobs too., schema: {type: boolean, default: false}}
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/pause:
    parameters: [$ref: "#/components/parameters/Queue", $ref: "#/components/parameters/Key"]
    post:
      operationId: pause
      tags: [Queues]
      summary: Start no more jobs, but go on accepting them
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/Key"}
      responses:
        "200": {$ref: "#/components/responses/Queue"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/resume:
    parameters: [$ref: "#/components/parameters/Queue", $ref: "#/components/parameters/Key"]
    post:
      operationId: resume
      tags: [Queues]
      summary: End a pause, and clear a hold
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/Key"}
      responses:
        "200": {$ref: "#/components/responses/Queue"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/purge:
    parameters: [$ref: "#/components/parameters/Queue", $ref: "#/components/parameters/Key"]
    post:
      operationId: purge
      tags: [Queues]
      summary: Cancel every job that waits
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/Key"}
      responses:
        "200":
          description: How many were cancelled.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [cancelled], properties: {cancelled: {$ref: "#/components/schemas/Count"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/keys:
    parameters: [$ref: "#/components/parameters/Queue"]
    get:
      operationId: listKeys
      tags: [Queues]
      summary: List the deepest keys, and those that are paused or held
      security: [token: [read]]
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 20}}
      responses:
        "200":
          description: Both lists, deepest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [busiest, held]
                properties:
                  busiest: {type: array, items: {$ref: "#/components/schemas/Key"}}
                  held: {type: array, items: {$ref: "#/components/schemas/Key"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/history:
    parameters: [$ref: "#/components/parameters/Queue"]
    get:
      operationId: getHistory
      tags: [Queues]
      summary: Get the fleet's counts for each second of the last five minutes
      security: [token: [read]]
      parameters:
        - {name: since, in: query, description: Leave out seconds before this Unix time., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: The seconds in which something happened, oldest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [seconds, now]
                properties:
                  seconds: {type: array, items: {$ref: "#/components/schemas/Second"}}
                  now: {type: integer, description: The server's Unix time.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/budgets/{budget}:
    description: These calls need a token with no list of queues.
    parameters:
      - {name: budget, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getBudget
      tags: [Queues]
      summary: Get the limits that several queues share
      security: [token: [read]]
      responses:
        "200": {$ref: "#/components/responses/Budget"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: patchBudget
      tags: [Queues]
      summary: Change some of a budget's limits
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/MergePatch"}
      responses:
        "200": {$ref: "#/components/responses/Budget"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/dead:
    parameters: [$ref: "#/components/parameters/Queue"]
    get:
      operationId: listDead
      tags: [Dead jobs]
      summary: List dead jobs with their payloads, in the order accepted
      security: [token: [read]]
      parameters:
        - {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: limit, in: query, description: A page may be shorter., schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [jobs, total]
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/DeadJob"}}
                  next: {type: string, description: Absent on the last page.}
                  total: {$ref: "#/components/schemas/Count"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteDead
      tags: [Dead jobs]
      summary: Delete dead jobs
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/IDs"}
      responses:
        "200":
          description: How many were deleted.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [deleted], properties: {deleted: {$ref: "#/components/schemas/Count"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/dead/replay:
    parameters: [$ref: "#/components/parameters/Queue"]
    post:
      operationId: replayDead
      tags: [Dead jobs]
      summary: Put dead jobs back in the queue, as far as it has room
      security: [token: [admin]]
      requestBody: {$ref: "#/components/requestBodies/IDs"}
      responses:
        "200":
          description: How many went back, and how many stay dead for lack of room.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [replayed, remaining]
                properties:
                  replayed: {$ref: "#/components/schemas/Count"}
                  remaining: {$ref: "#/components/schemas/Count"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/leases:
    parameters: [$ref: "#/components/parameters/Queue"]
    post:
      operationId: lease
      tags: [Leases]
      summary: Take jobs, within the queue's limits
      security: [token: [work]]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                max: {type: integer, minimum: 1, maximum: 1000, default: 1}
                wait: {$ref: "#/components/schemas/Seconds", description: "How long to wait for the first job, up to 10 minutes."}
      responses:
        "200":
          description: The jobs, which may start at once. Empty if none came.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [jobs], properties: {jobs: {type: array, items: {$ref: "#/components/schemas/Lease"}}}}
        "503": {$ref: "#/components/responses/RetryLater"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/leases/{lease}/done:
    parameters: [$ref: "#/components/parameters/Queue", $ref: "#/components/parameters/Lease"]
    post:
      operationId: finishLease
      tags: [Leases]
      summary: Finish the job, or get 409 if the lease has lapsed
      security: [token: [work]]
      responses:
        "204": {description: The job is done.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/leases/{lease}/extend:
    parameters: [$ref: "#/components/parameters/Queue", $ref: "#/components/parameters/Lease"]
    post:
      operationId: extendLease
      tags: [Leases]
      summary: Renew the lease, or get 409 if it has lapsed
      security: [token: [work]]
      responses:
        "200":
          description: The lease's new end.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [expires_at], properties: {expires_at: {$ref: "#/components/schemas/Time"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/leases/{lease}/fail:
    parameters: [$ref: "#/components/parameters/Queue", $ref: "#/components/parameters/Lease"]
    post:
      operationId: failLease
      tags: [Leases]
      summary: Fail the job, or get 409 if the lease has lapsed
      security: [token: [work]]
      requestBody:
        description: At most one of the three flags may be set.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                error: {type: string, description: Kept as the job's last error.}
                retry_after: {$ref: "#/components/schemas/Seconds", description: Replaces the backoff.}
                permanent: {type: boolean, description: The job is dead at once.}
                throttled: {type: boolean, description: "The fleet holds, and the job uses no attempt."}
                unreachable: {type: boolean, description: Counts towards an outage.}
      responses:
        "204": {description: The failure is recorded.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/token:
    get:
      operationId: describeToken
      tags: [Service]
      summary: Say what the caller's token may do
      security: [token: []]
      responses:
        "200":
          description: The token, without its secret.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, scopes]
                properties:
                  name: {type: string, description: Empty where the API is open.}
                  scopes: {type: array, items: {type: string, enum: [submit, work, read, admin]}}
                  queues: {type: array, items: {$ref: "#/components/schemas/Name"}, description: Absent if the token covers every queue.}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      operationId: health
      tags: [Service]
      summary: Say that the process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}

  /readyz:
    get:
      operationId: readiness
      tags: [Service]
      summary: Say whether jobs can be stored now
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/RetryLater"}

  /metrics:
    get:
      operationId: metrics
      tags: [Service]
      summary: Get Prometheus metrics for the queues that the token covers
      security: [token: [read]]
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      operationId: openAPI
      tags: [Service]
      summary: Get this document
      security: [token: []]
      responses:
        "200": {description: This document., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Problem"}

  /:
    get:
      operationId: dashboard
      tags: [Service]
      summary: Get the dashboard
      security: [token: [read]]
      responses:
        "200": {description: The page., content: {text/html: {}}}
        "401":
          description: For a browser, the page, which then asks for a token.
          content: {text/html: {}, application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    Queue: {name: queue, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    Lease: {name: lease, in: path, required: true, schema: {type: string}}
    Key: {name: key, in: query, description: Narrows the call to one key., schema: {type: string, minLength: 1}}
    Wait: {name: Weir-Wait, in: header, description: "Wait this long for room instead of a 429, up to 10m.", schema: {$ref: "#/components/schemas/Duration"}}

  requestBodies:
    Key:
      description: Another way to give the key.
      content: {application/json: {schema: {type: object, additionalProperties: false, properties: {key: {type: string, minLength: 1}}}}}
    IDs:
      description: With no body or no `ids`, the call takes every dead job.
      content: {application/json: {schema: {type: object, additionalProperties: false, properties: {ids: {type: array, items: {$ref: "#/components/schemas/ID"}}}}}}
    MergePatch:
      required: true
      description: An RFC 7396 merge patch. `null` puts a setting back to its default.
      content: {application/merge-patch+json: {schema: {type: object, examples: [rate: 50/s]}}}

  responses:
    Queue: {description: The queue., content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}}
    Budget: {description: The budget., content: {application/json: {schema: {$ref: "#/components/schemas/Budget"}}}}
    Job: {description: The job., content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
    Text: {description: Plain text., content: {text/plain: {schema: {type: string}}}}
    Problem: {description: A refusal., content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    RetryLater:
      description: The same call can succeed later. After a 503, a submit may have been stored.
      headers:
        Retry-After: {required: true, description: "Whole seconds, rounded up.", schema: {type: integer, minimum: 1}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}
    ID: {type: string, pattern: "^[A-Za-z0-9_-]+$"}
    Count: {type: integer, format: int64, minimum: 0}
    Positive: {type: integer, format: int64, minimum: 1}
    Cost: {type: integer, minimum: 1, maximum: 1000000000, description: What the job counts for in rates and quotas.}
    Priority: {type: string, enum: [high, normal, low]}
    Rate: {type: string, examples: [100/s, 30/m, 5/500ms, unlimited]}
    Duration: {type: string, examples: [500ms, 30s, 1h30m]}
    Seconds: {type: [number, string], minimum: 0, description: "A number of seconds, or a duration.", examples: [20, 1m30s]}
    Time: {type: string, format: date-time}
    Base64: {type: string, contentEncoding: base64}

    Reason:
      type: string
      enum: [capacity, max_bytes, key_capacity, token_bucket, leaky_bucket, fixed_window, sliding_window, concurrency, sample,
        busy, unavailable, storage_full, malformed, unauthorized, forbidden, unknown_queue, unknown_budget, unknown_job,
        unknown_route, method_not_allowed, timeout, too_late, lease_lapsed, not_empty, too_large, unsupported_encoding,
        invalid, idempotency_mismatch, internal]

    Problem:
      type: object
      additionalProperties: false
      required: [type, title, status, reason, detail]
      properties:
        type: {type: string, format: uri-reference}
        title: {type: string}
        status: {type: integer, minimum: 400, maximum: 599}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string, minLength: 1}
        retry_after: {type: number, exclusiveMinimum: 0, description: "Seconds, to the millisecond."}
        accepted: {type: integer, const: 0, description: Only for a batch.}
        refused: {$ref: "#/components/schemas/Positive"}
        results: {type: array, items: {$ref: "#/components/schemas/BatchResult"}}

    BatchLine:
      type: object
      additionalProperties: false
      oneOf: [required: [payload], required: [payload_base64]]
      properties:
        payload: {description: "Any JSON value, kept byte for byte as it is written."}
        payload_base64: {$ref: "#/components/schemas/Base64"}
        content_type: {type: string, description: Defaults to application/json with `payload`.}
        key: {type: string}
        delay: {type: string, description: A duration or an RFC 3339 time.}
        ttl: {$ref: "#/components/schemas/Duration"}
        priority: {$ref: "#/components/schemas/Priority"}
        cost: {$ref: "#/components/schemas/Cost"}
        idempotency_key: {type: string, minLength: 1}

    Batch:
      type: object
      additionalProperties: false
      required: [accepted, refused, results]
      properties:
        accepted: {$ref: "#/components/schemas/Positive"}
        refused: {$ref: "#/components/schemas/Count"}
        results: {type: array, description: "One for each line that is not blank, in order.", items: {$ref: "#/components/schemas/BatchResult"}}

    BatchResult:
      type: object
      additionalProperties: false
      required: [status]
      oneOf: [required: [id], required: [reason, detail, line]]
      properties:
        status: {type: integer}
        id: {$ref: "#/components/schemas/ID"}
        repeated: {type: boolean, description: The idempotency key was known.}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string}
        retry_after: {type: number, exclusiveMinimum: 0}
        line: {type: integer, minimum: 1, description: Blank lines count.}

    JobFields:
      type: object
      required: [id, state]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        state: {type: string, enum: [waiting, running, scheduled, done, dead, expired, cancelled]}
        key: {type: string}
        priority: {$ref: "#/components/schemas/Priority"}
        cost: {$ref: "#/components/schemas/Cost"}
        attempts: {type: integer, description: Failures so far.}
        accepted_at: {$ref: "#/components/schemas/Time"}
        due_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
        died_at: {$ref: "#/components/schemas/Time"}
        last_error: {type: string}

    Job:
      description: Of a finished job only `id` and `state` are kept.
      allOf: [$ref: "#/components/schemas/JobFields"]
      unevaluatedProperties: false

    DeadJob:
      allOf: [$ref: "#/components/schemas/JobFields"]
      unevaluatedProperties: false
      required: [content_type, payload_base64]
      properties:
        content_type: {type: string}
        payload_base64: {$ref: "#/components/schemas/Base64"}

    Lease:
      type: object
      additionalProperties: false
      required: [id, lease, payload_base64, content_type, headers, key, priority, cost, attempt, accepted_at, expires_at]
      properties:
        id: {$ref: "#/components/schemas/ID"}
        lease: {$ref: "#/components/schemas/ID"}
        payload_base64: {$ref: "#/components/schemas/Base64"}
        content_type: {type: string}
        headers: {type: object, additionalProperties: {type: string}, description: Trace and CloudEvents headers.}
        key: {type: string}
        priority: {$ref: "#/components/schemas/Priority"}
        cost: {$ref: "#/components/schemas/Cost"}
        attempt: {$ref: "#/components/schemas/Positive"}
        accepted_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time", description: When the lease lapses unless it is extended.}

    SettingsFields:
      type: object
      required: [rate]
      properties:
        rate: {$ref: "#/components/schemas/Rate"}
        burst: {$ref: "#/components/schemas/Positive"}
        tolerance: {$ref: "#/components/schemas/Duration"}
        capacity: {$ref: "#/components/schemas/Positive"}
        max_bytes: {type: [integer, string], description: "Bytes, or text such as 64MiB. Always bytes in an answer."}
        concurrency: {$ref: "#/components/schemas/Positive"}
        quotas: {type: array, items: {$ref: "#/components/schemas/Rate"}}
        lease: {$ref: "#/components/schemas/Duration"}
        retry:
          type: object
          additionalProperties: false
          properties:
            attempts: {$ref: "#/components/schemas/Positive"}
            backoff: {$ref: "#/components/schemas/Duration"}
            max_backoff: {$ref: "#/components/schemas/Duration"}
            throttled_for: {$ref: "#/components/schemas/Duration"}
            max_hold: {$ref: "#/components/schemas/Duration"}
        dead: {type: object, additionalProperties: false, properties: {max: {$ref: "#/components/schemas/Count"}}}
        per_key: {$ref: "#/components/schemas/PerKey"}
        budget: {$ref: "#/components/schemas/Name"}
        feeds: {$ref: "#/components/schemas/Name"}
        ramp_up: {$ref: "#/components/schemas/Duration"}
        adaptive: {type: object, additionalProperties: false, properties: {min_rate: {$ref: "#/components/schemas/Rate"}}}
        admit: {type: array, items: {$ref: "#/components/schemas/Admit"}}
        group: {$ref: "#/components/schemas/Name"}

    Settings:
      description: A queue's keys in the config file, except `target`.
      allOf: [$ref: "#/components/schemas/SettingsFields"]
      unevaluatedProperties: false

    Queue:
      description: The settings, with defaults filled in, and the present state.
      allOf: [$ref: "#/components/schemas/SettingsFields"]
      unevaluatedProperties: false
      required: [name, paused, stats]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        paused: {type: boolean}
        stats: {$ref: "#/components/schemas/Stats"}

    KeyLimits:
      type: object
      properties:
        rate: {$ref: "#/components/schemas/Rate"}
        burst: {$ref: "#/components/schemas/Positive"}
        concurrency: {$ref: "#/components/schemas/Positive"}
        capacity: {$ref: "#/components/schemas/Positive"}

    PerKey:
      allOf: [$ref: "#/components/schemas/KeyLimits"]
      unevaluatedProperties: false
      properties:
        overrides: {type: object, additionalProperties: {$ref: "#/components/schemas/KeyLimits"}}

    Admit:
      type: object
      additionalProperties: false
      required: [algorithm]
      properties:
        algorithm: {type: string, enum: [token_bucket, leaky_bucket, fixed_window, sliding_window, concurrency, sample]}
        per: {type: string, enum: [queue, key]}
        rate: {$ref: "#/components/schemas/Rate"}
        burst: {$ref: "#/components/schemas/Positive"}
        max_wait: {$ref: "#/components/schemas/Duration"}
        limit: {$ref: "#/components/schemas/Positive"}
        percent: {type: number, minimum: 0, maximum: 100}

    Budget:
      type: object
      additionalProperties: false
      properties:
        rate: {$ref: "#/components/schemas/Rate"}
        burst: {$ref: "#/components/schemas/Positive"}
        quotas: {type: array, items: {$ref: "#/components/schemas/Rate"}}
        concurrency: {$ref: "#/components/schemas/Positive"}
        per_key: {$ref: "#/components/schemas/PerKey"}
        group: {$ref: "#/components/schemas/Name"}

    Limit:
      type: string
      description: What holds jobs back now. Empty if nothing does.
      enum: ["", paused, no_workers, worker_slots, rate, quota, concurrency, throttled, outage, ramp_up, adaptive, feeds,
        budget_rate, budget_quota, budget_concurrency, key_rate, key_concurrency, key_paused, key_throttled, key_outage, schedule]

    ResumesAt: {type: [string, "null"], format: date-time, description: "When the limit next lets a job start, if that is known."}
    RateInForce: {type: [number, "null"], description: "Cost per second after budget, ramp_up and adaptive. Null if unlimited."}

    Stats:
      type: object
      additionalProperties: false
      required: [depth, waiting, running, scheduled, dead, bytes, workers, keys, oldest_seconds, drain_seconds, limited_by,
        resumes_at, last_error, rate_in_force, tolerance_in_force, keeper, totals]
      properties:
        depth: {$ref: "#/components/schemas/Count", description: "Unfinished jobs: waiting + running + scheduled."}
        waiting: {$ref: "#/components/schemas/Count"}
        running: {$ref: "#/components/schemas/Count"}
        scheduled: {$ref: "#/components/schemas/Count", description: Delayed or in backoff.}
        dead: {$ref: "#/components/schemas/Count"}
        bytes: {$ref: "#/components/schemas/Count"}
        workers: {$ref: "#/components/schemas/Count"}
        keys: {$ref: "#/components/schemas/Count"}
        oldest_seconds: {type: number, minimum: 0}
        drain_seconds: {type: number, minimum: 0}
        limited_by: {$ref: "#/components/schemas/Limit"}
        resumes_at: {$ref: "#/components/schemas/ResumesAt"}
        last_error: {type: string}
        rate_in_force: {$ref: "#/components/schemas/RateInForce"}
        tolerance_in_force: {$ref: "#/components/schemas/Duration"}
        keeper: {type: string, description: The process that coordinates the queue.}
        totals: {description: Counts since that process took over., allOf: [$ref: "#/components/schemas/Counts"], unevaluatedProperties: false}

    Counts:
      type: object
      required: [offered, accepted, repeated, started, done, failed, throttled, lapsed, dead, expired, cancelled]
      properties:
        offered: {$ref: "#/components/schemas/Count", description: accepted + repeated + the sum of refused.}
        accepted: {$ref: "#/components/schemas/Count"}
        repeated: {$ref: "#/components/schemas/Count"}
        refused: {type: object, description: By reason., additionalProperties: {$ref: "#/components/schemas/Count"}}
        started: {$ref: "#/components/schemas/Count"}
        done: {$ref: "#/components/schemas/Count"}
        failed: {$ref: "#/components/schemas/Count"}
        throttled: {$ref: "#/components/schemas/Count"}
        lapsed: {$ref: "#/components/schemas/Count"}
        dead: {$ref: "#/components/schemas/Count"}
        expired: {$ref: "#/components/schemas/Count"}
        cancelled: {$ref: "#/components/schemas/Count"}

    Second:
      allOf: [$ref: "#/components/schemas/Counts"]
      unevaluatedProperties: false
      required: [unix, depth, rate_in_force]
      properties:
        unix: {type: integer}
        depth: {$ref: "#/components/schemas/Count"}
        rate_in_force: {$ref: "#/components/schemas/RateInForce"}

    Key:
      type: object
      additionalProperties: false
      required: [key, depth, waiting, running, paused, limited_by, resumes_at]
      properties:
        key: {type: string}
        depth: {$ref: "#/components/schemas/Count"}
        waiting: {$ref: "#/components/schemas/Count"}
        running: {$ref: "#/components/schemas/Count"}
        paused: {type: boolean}
        limited_by: {$ref: "#/components/schemas/Limit"}
        resumes_at: {$ref: "#/components/schemas/ResumesAt"}
