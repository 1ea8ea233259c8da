openapi: 3.1.0
info:
  title: gpuresv
  version: "1"
  description: >
    Calls under /api/v1/ are for people: their arguments have the names of the gpuresv command's options and take the
    same text, and any other argument is refused. The other calls under /api/ are the reservation-app protocol, for
    another cluster's controller, and ignore fields that they do not know. Times in answers are RFC 3339 in UTC, and
    costs are in service units.
security: [{ munge: [] }, { login: [] }, { proxy: [] }]

paths:
  /api/v1/reservations:
    post:
      summary: Book GPUs
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Conditions"
              properties:
                class: { type: string }
                gpus: { $ref: "#/components/schemas/Count" }
                nodes: { $ref: "#/components/schemas/Count" }
                gpus_per_node: { $ref: "#/components/schemas/Count" }
                cpus: { $ref: "#/components/schemas/Count" }
                mem: { type: [string, integer], examples: [32G] }
                constraint: { type: string }
                partition: { type: string }
                start: { type: string, examples: ["tomorrow 09:00", "2027-01-05T09:00:00Z", asap] }
                duration: { type: string, examples: [8h] }
                end: { type: string, description: Instead of duration. }
                name: { type: string }
                workspace: { type: string }
                team: { type: boolean }
                per_user: { $ref: "#/components/schemas/Count" }
                keep: { type: boolean }
                repeat: { enum: [daily, weekly] }
                until: { type: string }
                skip: { type: [string, array], items: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Changed" }
        default: { $ref: "#/components/responses/Refusal" }
    get:
      summary: List the reservations that the caller may see
      parameters:
        - { name: all, in: query, schema: { type: boolean }, description: Also the latest 10000 that are over. }
        - { $ref: "#/components/parameters/user" }
        - { $ref: "#/components/parameters/workspace" }
      responses:
        "200":
          description: By id.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Reservation" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/reservations/{id}:
    get:
      summary: Show a reservation with its jobs and charges
      parameters: [{ $ref: "#/components/parameters/reservation" }]
      responses:
        "200":
          description: Someone else's answers 404.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Reservation"
                required: [jobs, entries]
                properties:
                  jobs: { $ref: "#/components/schemas/Texts" }
                  entries: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/reservations/{id}/cancel:
    post:
      summary: Cancel a booking
      parameters: [{ $ref: "#/components/parameters/reservation" }]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Conditions"
              properties:
                series: { type: boolean, description: Also the later bookings of its series. }
                stops: { $ref: "#/components/schemas/Stops" }
      responses:
        "200":
          description: What was cancelled. The price is the penalty.
          content: { application/json: { schema: { $ref: "#/components/schemas/ChangedWithJobs" } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/reservations/{id}/extend:
    post:
      summary: Lengthen a booking
      parameters: [{ $ref: "#/components/parameters/reservation" }]
      requestBody: { $ref: "#/components/requestBodies/Extension" }
      responses:
        "200": { $ref: "#/components/responses/Changed" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/reservations/{id}/adopt:
    post:
      summary: Take over a teammate's booking
      parameters: [{ $ref: "#/components/parameters/reservation" }]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Conditions"
              properties: { stops: { $ref: "#/components/schemas/Stops" } }
      responses:
        "200":
          description: The booking with its new owner.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ChangedWithJobs"
                required: [previous_user, remaining_cost]
                properties:
                  previous_user: { type: string }
                  remaining_cost: { type: number }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/reservations/{id}/waive:
    post:
      summary: Lift a penalty
      parameters: [{ $ref: "#/components/parameters/reservation" }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: { member_only: { type: boolean }, idempotency_key: { $ref: "#/components/schemas/IdempotencyKey" } }
      responses:
        "200":
          description: The booking.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Reservation"
                properties: { repeated: { $ref: "#/components/schemas/Repeated" } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/availability:
    get:
      summary: Show when GPUs are free and, given a size or duration, the earliest slot
      parameters:
        - { name: class, in: query, schema: { type: string } }
        - { name: gpus, in: query, schema: { type: integer } }
        - { name: nodes, in: query, schema: { type: integer } }
        - { name: gpus_per_node, in: query, schema: { type: integer } }
        - { name: cpus, in: query, schema: { type: integer } }
        - { name: mem, in: query, schema: { type: string } }
        - { name: constraint, in: query, schema: { type: string } }
        - { name: partition, in: query, schema: { type: string } }
        - { name: start, in: query, schema: { type: string } }
        - { name: duration, in: query, schema: { type: string } }
        - { name: days, in: query, schema: { type: integer, default: 7, maximum: 200 } }
      responses:
        "200":
          description: By class.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [class, gpus, rate, timeline, slot_asked]
                  properties:
                    class: { type: string }
                    gpus: { type: integer }
                    rate: { type: number }
                    slot_asked: { type: boolean }
                    earliest: { $ref: "#/components/schemas/TimeOrNull" }
                    timeline:
                      type: array
                      items:
                        type: object
                        required: [start, end, free, maintenance]
                        properties:
                          start: { $ref: "#/components/schemas/Time" }
                          end: { $ref: "#/components/schemas/Time" }
                          free: { type: integer }
                          maintenance: { type: integer, description: GPUs in Slurm's own reservations. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/jobs:
    get:
      summary: List the caller's GPU jobs or, for its managers, a workspace's
      parameters: [{ $ref: "#/components/parameters/workspace" }]
      responses:
        "200":
          description: At most 500, those that run first.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/Verdict"
                  required: [state, name, user, workspace]
                  properties:
                    state: { enum: [waiting, starting, guaranteed, overstaying, best_effort, stopping] }
                    name: { type: string }
                    user: { type: string }
                    workspace: { type: string }
                    gpus: { type: string, examples: [2 medium GPUs] }
                    earliest_stop: { $ref: "#/components/schemas/TimeOrNull" }
                    extendable: { type: boolean }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/queue:
    get:
      summary: List the waiting GPU jobs, in the order in which they get leases
      parameters:
        - { name: user, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, default: 1000, maximum: 10000 } }
      responses:
        "200":
          description: Under Slurm's PrivateData=jobs, only the caller's jobs and those of workspaces that they manage.
          content:
            application/json:
              schema:
                type: object
                required: [order, waiting, jobs]
                properties:
                  order: { enum: [fifo, fairshare, priority] }
                  waiting: { type: integer, description: How many there are without the limit. }
                  jobs:
                    type: array
                    items:
                      $ref: "#/components/schemas/Verdict"
                      required: [user, priority, nice, factors]
                      properties:
                        user: { type: string }
                        priority: { type: [integer, "null"] }
                        nice: { type: integer }
                        factors:
                          type: [object, "null"]
                          description: As sprio shows them. Null unless Slurm runs priority/multifactor.
                          properties:
                            age: { type: integer }
                            association: { type: integer }
                            fair_share: { type: integer }
                            job_size: { type: integer }
                            partition: { type: integer }
                            qos: { type: integer }
                            tres: { type: integer }
                            site: { type: integer }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/jobs/{job}:
    get:
      summary: Say why a job waits, or what it is guaranteed
      parameters: [{ $ref: "#/components/parameters/job" }]
      responses:
        "200":
          description: In full only for its owner and managers.
          content: { application/json: { schema: { $ref: "#/components/schemas/Verdict" } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/jobs/{job}/extend:
    post:
      summary: Lengthen a running job's guarantee by a lease
      parameters: [{ $ref: "#/components/parameters/job" }]
      requestBody: { $ref: "#/components/requestBodies/Extension" }
      responses:
        "200": { $ref: "#/components/responses/Changed" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/events:
    get:
      summary: List events
      parameters:
        - { name: job, in: query, schema: { type: string } }
        - { name: after, in: query, schema: { type: integer }, description: Those that follow this id. Else the latest. }
        - { name: limit, in: query, schema: { type: integer, default: 1000 } }
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [id, time, job, reservation, type, code, message]
                  properties:
                    id: { type: integer }
                    time: { $ref: "#/components/schemas/Time" }
                    job: { type: [string, "null"] }
                    reservation: { type: [integer, "null"] }
                    type: { enum: [Normal, Warning] }
                    code: { type: string }
                    message: { type: string }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/balance:
    get:
      summary: Show what is spent and left of budgets
      parameters:
        - { $ref: "#/components/parameters/workspace" }
        - { $ref: "#/components/parameters/user" }
        - { name: at, in: query, schema: { type: string } }
        - { name: entries, in: query, schema: { type: boolean } }
      responses:
        "200":
          description: By workspace.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [workspace, user, period, renews, member, pool]
                  properties:
                    workspace: { type: string }
                    user: { type: string }
                    period: { enum: [weekly, monthly, quarterly, open, never] }
                    renews: { $ref: "#/components/schemas/TimeOrNull" }
                    member: { $ref: "#/components/schemas/Purse" }
                    pool: { $ref: "#/components/schemas/Purse" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/usage:
    get:
      summary: Show GPU-hours booked, used and overstayed
      parameters:
        - { $ref: "#/components/parameters/workspace" }
        - { $ref: "#/components/parameters/user" }
        - { name: start, in: query, schema: { type: string } }
        - { name: end, in: query, schema: { type: string } }
        - { name: by, in: query, schema: { enum: [user, workspace] } }
      responses:
        "200":
          description: By workspace and user.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [workspace, user, booked_hours, used_hours, leased_hours, overstay_hours, best_effort_hours, no_shows, cost]
                  properties:
                    workspace: { type: [string, "null"] }
                    user: { type: [string, "null"] }
                    booked_hours: { type: number }
                    used_hours: { type: number }
                    leased_hours: { type: number }
                    overstay_hours: { type: number }
                    best_effort_hours: { type: number }
                    no_shows: { type: integer }
                    cost: { type: number }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/status:
    get:
      summary: Show the GPU classes and the state of the service
      responses:
        "200":
          description: As of the last observation.
          content:
            application/json:
              schema:
                type: object
                required: [version, mode, observed_at, classes, bookings, running_jobs, waiting_jobs, problems, faults]
                properties:
                  version: { type: string }
                  mode:
                    enum: [enforce, observe, disabled]
                    description: Also in the header Gpuresv-Mode. While it observes, all calls work on a trial ledger.
                  faults:
                    type: array
                    description: What `gpuresv doctor` finds.
                    items:
                      type: object
                      required: [code, problem, remedies]
                      properties:
                        code: { type: string }
                        problem: { type: string }
                        remedies:
                          type: array
                          items:
                            type: object
                            required: [line]
                            properties:
                              line: { type: string, description: "A setting for the file, or without one a command." }
                              file: { type: string }
                              partition: { type: string, description: On whose line the setting belongs. }
                  observed_at: { $ref: "#/components/schemas/Time" }
                  bookings: { type: integer }
                  running_jobs: { type: integer }
                  waiting_jobs: { type: integer }
                  problems: { $ref: "#/components/schemas/Texts" }
                  classes:
                    type: array
                    items:
                      type: object
                      required: [class, gpus, in_service, guaranteed, overstaying, best_effort]
                      properties:
                        class: { type: string }
                        gpus: { type: integer }
                        in_service: { type: integer }
                        guaranteed: { type: integer }
                        overstaying: { type: integer }
                        best_effort: { type: integer }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/maintenance:
    get:
      summary: List maintenance windows and Slurm's other reservations
      responses:
        "200":
          description: By start.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Window" } } } }
        default: { $ref: "#/components/responses/Refusal" }
    post:
      summary: Add a maintenance window (administrators)
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [start, duration]
              properties:
                start: { type: string }
                duration: { type: string }
                nodes: { type: string, examples: ["g[1-4]"] }
                name: { type: string }
                dry_run: { type: boolean }
                idempotency_key: { $ref: "#/components/schemas/IdempotencyKey" }
      responses:
        "200":
          description: The window, and what it affects.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Window"
                required: [bookings, jobs, dry_run]
                properties:
                  dry_run: { type: boolean }
                  repeated: { $ref: "#/components/schemas/Repeated" }
                  bookings:
                    type: array
                    items:
                      $ref: "#/components/schemas/Reservation"
                      required: [effect, refund]
                      properties: { effect: { enum: [moved, degraded] }, refund: { type: number } }
                  jobs:
                    type: array
                    items:
                      type: object
                      required: [job, user, guaranteed_until, effect]
                      properties:
                        job: { type: string }
                        user: { type: string }
                        guaranteed_until: { $ref: "#/components/schemas/TimeOrNull" }
                        effect: { enum: [conflict, stopped] }
        default: { $ref: "#/components/responses/Refusal" }

  /api/v1/ledger:
    get:
      summary: Back the ledger up (administrators)
      security: [{ munge: [] }]
      responses:
        "200": { description: An SQLite file., content: { application/vnd.sqlite3: {} } }
        default: { $ref: "#/components/responses/Refusal" }
    put:
      summary: Replace the ledger by a backup (administrators)
      security: [{ munge: [] }]
      requestBody: { required: true, content: { application/vnd.sqlite3: {} } }
      responses:
        "200":
          description: Keys that were made or revoked since the backup stay so.
          content:
            application/json:
              schema: { type: object, required: [restored], properties: { restored: { const: true } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/report:
    get:
      summary: Show what gpuresv would have done while it only observed (administrators)
      security: [{ munge: [] }]
      parameters:
        - { name: start, in: query, schema: { type: string }, description: Only jobs submitted since. }
        - { name: limit, in: query, schema: { type: integer, default: 20 }, description: Of `affected`. }
      responses:
        "200":
          description: Of the latest observation.
          content:
            application/json:
              schema:
                type: object
                required: [since, jobs, effects, causes, affected]
                properties:
                  since: { $ref: "#/components/schemas/TimeOrNull" }
                  jobs: { type: integer }
                  effects:
                    type: object
                    required: [unchanged, sooner, adjusted, later, stopped, refused]
                    additionalProperties: { type: integer }
                  causes:
                    type: array
                    items:
                      type: object
                      required: [effect, code, jobs, users, longest_delay_seconds]
                      properties:
                        effect: { enum: [adjusted, later, stopped, refused] }
                        code: { type: string }
                        jobs: { type: integer }
                        users: { type: integer }
                        longest_delay_seconds: { type: integer, description: Among the jobs that would have started. }
                  affected:
                    type: array
                    description: The latest first.
                    items:
                      type: object
                      required: [job, user, effect, started, would_start, code, message]
                      properties:
                        job: { type: string }
                        user: { type: string }
                        effect: { enum: [adjusted, later, stopped, refused] }
                        started: { $ref: "#/components/schemas/TimeOrNull" }
                        would_start: { $ref: "#/components/schemas/TimeOrNull" }
                        code: { type: string }
                        message: { type: string }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/keys:
    post:
      summary: Make a service key (administrators)
      security: [{ munge: [] }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties: { name: { type: string }, scope: { enum: [read_only, read_write], default: read_only } }
      responses:
        "200":
          description: The only answer that holds the key.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Key"
                required: [key]
                properties: { key: { type: string, pattern: "^gpures_[0-9a-f]{64}$" } }
        default: { $ref: "#/components/responses/Refusal" }
    get:
      summary: List the service keys (administrators)
      security: [{ munge: [] }]
      responses:
        "200":
          description: Oldest first.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Key" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/keys/{name}/revoke:
    post:
      summary: Revoke a service key (administrators)
      security: [{ munge: [] }]
      parameters: [{ name: name, in: path, required: true, schema: { type: string } }]
      responses:
        "200":
          description: It has stopped working.
          content:
            application/json:
              schema:
                type: object
                required: [name, revoked]
                properties: { name: { type: string }, revoked: { $ref: "#/components/schemas/Time" } }
        default: { $ref: "#/components/responses/Refusal" }

  /api/v1/login-links:
    post:
      summary: Make a link that logs the caller in once
      security: [{ munge: [] }]
      responses:
        "200":
          description: The link.
          content:
            application/json:
              schema:
                type: object
                required: [url, expires]
                properties: { url: { type: string }, expires: { $ref: "#/components/schemas/Time" } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/login:
    post:
      summary: Trade a link for a login
      security: []
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [link]
              properties: { link: { type: string, description: "What follows #login= in it." } }
      responses:
        "200":
          description: The bearer token.
          content:
            application/json:
              schema:
                type: object
                required: [token, expires]
                properties: { token: { type: string }, expires: { $ref: "#/components/schemas/Time" } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/logout:
    post:
      summary: End this login, or all of the caller's
      requestBody:
        content: { application/json: { schema: { type: object, properties: { everywhere: { type: boolean } } } } }
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema: { type: object, required: [logged_out], properties: { logged_out: { const: true } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/me:
    get:
      summary: Show the caller, their workspaces and the cluster's clock
      responses:
        "200":
          description: What the page needs to start.
          content:
            application/json:
              schema:
                type: object
                required: [user, uid, can_log_out, mode, workspaces, support_contact, now, zone]
                properties:
                  user: { type: string }
                  uid: { type: integer, description: A call with another number in the header Gpuresv-Uid is refused. }
                  can_log_out: { type: boolean }
                  mode: { enum: [enforce, observe, disabled] }
                  support_contact: { type: [string, "null"] }
                  now: { $ref: "#/components/schemas/Time" }
                  workspaces:
                    type: array
                    items:
                      type: object
                      required: [name, manager, team_mode, default]
                      properties:
                        name: { type: string }
                        manager: { type: boolean }
                        team_mode: { type: boolean }
                        default: { type: boolean }
                  zone:
                    type: array
                    items:
                      type: object
                      required: [from, offset, name]
                      properties:
                        from: { $ref: "#/components/schemas/Time" }
                        offset: { type: integer, description: Seconds east of UTC. }
                        name: { type: string }
        default: { $ref: "#/components/responses/Refusal" }

  /api/gpu-classes:
    get:
      summary: List the GPU classes
      security: [{ key: [] }]
      responses:
        "200":
          description: All that Slurm has.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/GpuClass" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/gpu-classes/{id}:
    get:
      summary: Show a GPU class
      security: [{ key: [] }]
      parameters: [{ $ref: "#/components/parameters/id" }]
      responses:
        "200":
          description: The class.
          content: { application/json: { schema: { $ref: "#/components/schemas/GpuClass" } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/reservations:
    get:
      summary: List everyone's reservations
      security: [{ key: [] }]
      parameters:
        - name: status
          in: query
          schema: { enum: [active, cancelled, all, recent], default: active }
          description: One that ran to its end is still active.
        - { name: date_start, in: query, schema: { type: string, format: date }, description: By overlap. }
        - { name: date_end, in: query, schema: { type: string, format: date }, description: By overlap. }
        - { name: gpu_class_id, in: query, schema: { type: integer } }
        - { name: gpu_class_name, in: query, schema: { type: string } }
        - { name: user_id, in: query, schema: { type: integer } }
        - { name: username, in: query, schema: { type: string } }
        - { name: group_id, in: query, schema: { type: integer } }
        - { name: created_after, in: query, schema: { type: string, format: date-time } }
        - { name: created_before, in: query, schema: { type: string, format: date-time } }
        - { name: include_best_effort, in: query, schema: { type: boolean } }
        - { name: include_consumed_cancellations, in: query, schema: { type: boolean } }
        - { name: limit, in: query, schema: { type: integer, default: 200, minimum: 1, maximum: 1000 } }
        - { name: offset, in: query, schema: { type: integer, default: 0 } }
      responses:
        "200":
          description: By start, then id. A short page is the last.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Row" } } } }
        default: { $ref: "#/components/responses/Refusal" }
    post:
      summary: Take a lease or a best-effort admission, from now
      security: [{ key: [read_write] }]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Ask"
              required: [idempotency_key]
              properties:
                on_demand: { type: boolean, description: Either this or best_effort. }
                idempotency_key: { type: string, maxLength: 256 }
                notes: { type: [string, "null"], maxLength: 4096 }
      responses:
        "201": { $ref: "#/components/responses/Row" }
        "200":
          description: The one that was made for this key before, even if it has been cancelled.
          content: { application/json: { schema: { $ref: "#/components/schemas/Row" } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/reservations/{id}/cancel:
    post:
      summary: Give back a lease, or a booking that has started
      security: [{ key: [read_write] }]
      parameters: [{ $ref: "#/components/parameters/id" }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              properties: { reason: { enum: [no-show, controller-revoked, pod-terminated, superseded] } }
      responses:
        "200": { $ref: "#/components/responses/Row" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/reservations/{id}/overstay:
    post:
      summary: Record an overstay that has ended, free of charge
      security: [{ key: [read_write] }]
      parameters: [{ $ref: "#/components/parameters/id" }]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Overstay" } } }
      responses:
        "200":
          description: The first record for this pod_uid.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Overstay"
                required: [id, reservation_id, duration_seconds]
                properties: { id: { type: integer }, reservation_id: { type: integer }, duration_seconds: { type: integer } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/reservations/ondemand-admission:
    post:
      summary: Choose which waiting jobs get leases, without making any
      security: [{ key: [read_write] }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [candidates]
              properties:
                candidates:
                  type: array
                  items:
                    $ref: "#/components/schemas/Ask"
                    required: [pod_uid]
                    properties: { pod_uid: { type: string }, pod_created_at: { type: string, format: date-time } }
      responses:
        "200":
          description: Grants are in the order in which to take them.
          content:
            application/json:
              schema:
                type: object
                required: [granted_pod_uids, withheld]
                properties:
                  granted_pod_uids: { $ref: "#/components/schemas/Texts" }
                  withheld:
                    type: array
                    items:
                      $ref: "#/components/schemas/Refusal"
                      required: [pod_uid]
                      properties: { pod_uid: { type: string } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/reservations/push:
    post:
      summary: Take changed rows from the reservation app that is this controller's ledger
      description: The key may come as a bearer token. The next whole poll has the last word. Fields that the protocol calls optional may be null.
      security: [{ key: [read_write] }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [reservations]
              properties:
                reservations: { type: array, items: { $ref: "#/components/schemas/Row" } }
      responses:
        "200":
          description: How many rows were read, how many ended a reservation, and how many reservations are live.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [applied, cancelled, total_active]
                properties:
                  applied: { type: integer }
                  cancelled: { type: integer }
                  total_active: { type: integer }
        default: { $ref: "#/components/responses/Refusal" }
  /api/reservations/preemption-victims:
    post:
      summary: Choose which overstayers to stop
      security: [{ key: [read_write] }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [needed_by_class, candidates]
              properties:
                needed_by_class: { type: object, additionalProperties: { type: integer } }
                candidates:
                  type: array
                  items:
                    type: object
                    required: [pod_uid, gpu_class, gpu_count]
                    properties:
                      pod_uid: { type: string }
                      gpu_class: { type: string }
                      gpu_count: { type: integer }
                      reservation_id: { type: [integer, "null"] }
      responses:
        "200":
          description: Best-effort first, then leases, then bookings, each in the order offered.
          content:
            application/json:
              schema:
                type: object
                required: [victim_pod_uids]
                properties: { victim_pod_uids: { $ref: "#/components/schemas/Texts" } }
        default: { $ref: "#/components/responses/Refusal" }

  /api:
    get:
      summary: List the calls that this daemon answers
      security: []
      responses:
        "200":
          description: Arguments are null where unknown ones are ignored.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [method, path, audience, arguments]
                  properties:
                    method: { type: string }
                    path: { type: string }
                    audience: { enum: [anyone, user, shell_user, shell_administrator, reading_key, writing_key] }
                    arguments: { type: [array, "null"], items: { type: string } }
        default: { $ref: "#/components/responses/Refusal" }
  /health:
    get:
      summary: Say whether the daemon can admit jobs
      security: []
      responses:
        "200":
          description: It can.
          content: { application/json: { schema: { $ref: "#/components/schemas/Health" } } }
        "503":
          description: Slurm, the plugin, the ledger or the clock fails, or the loop is stuck. A refusal until Slurm has first answered.
          content:
            application/json:
              schema: { oneOf: [{ $ref: "#/components/schemas/Health" }, { $ref: "#/components/schemas/Refusal" }] }
        default: { $ref: "#/components/responses/Refusal" }
  /metrics:
    get:
      summary: Figures for Prometheus
      security: []
      responses:
        "200": { description: In its text format., content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Refusal" }
  /:
    get:
      summary: The web page
      security: []
      responses:
        "200": { description: The page., content: { text/html: {} } }
        default: { $ref: "#/components/responses/Refusal" }
  /{file}:
    get:
      summary: A file of the page, or openapi.yaml
      security: []
      parameters: [{ name: file, in: path, required: true, schema: { type: string } }]
      responses:
        "200":
          description: The file.
          content: { text/html: {}, text/css: {}, text/javascript: {}, image/svg+xml: {}, application/yaml: {} }
        default: { $ref: "#/components/responses/Refusal" }

components:
  securitySchemes:
    munge:
      type: http
      scheme: MUNGE
      description: >
        A credential whose payload is "gpuresv:" and the SHA-256, in hexadecimal, of the method, the target and the
        body's SHA-256, joined by newlines.
    login: { type: http, scheme: bearer, description: From /api/v1/login. Only over TLS or loopback. }
    proxy:
      type: apiKey
      in: header
      name: Gpuresv-Proxy-Secret
      description: With the user in X-Forwarded-User, and the page's own header Gpuresv-Page. Only over TLS or loopback.
    key: { type: apiKey, in: header, name: X-API-Key, description: Only over TLS or loopback. }

  parameters:
    id: { name: id, in: path, required: true, schema: { type: integer } }
    reservation: { name: id, in: path, required: true, schema: { type: string }, description: A number or an own booking's name. }
    job: { name: job, in: path, required: true, schema: { type: string }, example: "4711_5" }
    user: { name: user, in: query, schema: { type: string } }
    workspace: { name: workspace, in: query, schema: { type: string } }

  requestBodies:
    Extension:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Conditions"
            required: [by]
            properties: { by: { type: string, examples: [2h] } }

  responses:
    Refusal:
      description: 401, 403, 404, 409 (a rule or capacity), 413, 422 (malformed), 429 or 503.
      content: { application/json: { schema: { $ref: "#/components/schemas/Refusal" } } }
    Changed:
      description: The reservation as it is now, or with dry_run as it would be.
      content: { application/json: { schema: { $ref: "#/components/schemas/Changed" } } }
    Row:
      description: The reservation as it is now.
      content: { application/json: { schema: { $ref: "#/components/schemas/Row" } } }

  schemas:
    Time: { type: string, format: date-time, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$' }
    TimeOrNull: { type: [string, "null"], format: date-time, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$' }
    LocalTime: { type: string, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$' }
    Count: { type: [integer, string] }
    Texts: { type: array, items: { type: string } }
    IdempotencyKey:
      type: string
      minLength: 1
      maxLength: 128
      description: For 24 hours, the same change under the same key gets the first answer and is not made again.
    Repeated: { const: true, description: The change was made earlier under this key and this is the answer of that time. }
    Stops: { type: [string, array], items: { type: string }, description: Refuse with jobs_changed if any other job would stop. }
    Conditions:
      type: object
      properties:
        dry_run: { type: boolean }
        max_price: { type: [number, string], minimum: 0, description: Refuse with price_too_high if the price is higher. }
        idempotency_key: { $ref: "#/components/schemas/IdempotencyKey" }
    Refusal:
      type: object
      required: [code, detail, retryable]
      properties:
        code: { type: string }
        detail: { type: string, description: For people. }
        retryable: { type: boolean }
        not_before: { $ref: "#/components/schemas/TimeOrNull" }
    Reservation:
      type: object
      required: [id, name, kind, state, user, workspace, class, gpus, start, end, cost, penalty, nodes, job, team, per_user, keep, series, cancelled_at]
      properties:
        id: { type: [integer, "null"], description: Null in a dry run of a booking. }
        name: { type: [string, "null"] }
        kind: { enum: [booking, lease, best_effort] }
        state: { enum: [upcoming, open, degraded, ended, cancelled, no_show] }
        user: { type: string }
        workspace: { type: string }
        class: { type: string }
        gpus: { type: integer }
        start: { $ref: "#/components/schemas/Time" }
        end: { $ref: "#/components/schemas/TimeOrNull" }
        cost: { type: [number, "null"], description: With the penalty and without overstay. Null for a teammate. }
        penalty: { type: [number, "null"] }
        nodes: { $ref: "#/components/schemas/Texts" }
        job: { type: [string, "null"] }
        team: { type: boolean }
        per_user: { type: [integer, "null"] }
        keep: { type: boolean }
        series: { type: [integer, "null"] }
        cancelled_at: { $ref: "#/components/schemas/TimeOrNull" }
    Changed:
      $ref: "#/components/schemas/Reservation"
      required: [dry_run, price]
      properties:
        dry_run: { type: boolean }
        price: { type: number, description: What this change charges. }
        max_price: { type: number, description: Of a dry run. The most that the clock can make of the price in two minutes. }
        repeated: { $ref: "#/components/schemas/Repeated" }
        occurrences: { type: array, items: { $ref: "#/components/schemas/Reservation" }, description: Of a series. }
        total_cost: { type: number, description: Of a series. }
    ChangedWithJobs:
      $ref: "#/components/schemas/Changed"
      required: [stops, shortened_jobs, waiting_jobs]
      properties:
        stops: { $ref: "#/components/schemas/Texts", description: They are stopped unless another booking can take them. }
        shortened_jobs: { $ref: "#/components/schemas/Texts", description: They run on with a shorter guarantee. }
        waiting_jobs: { $ref: "#/components/schemas/Texts", description: They lose the booking that they wait for. }
    Entry:
      type: object
      required: [time, reservation, user, what, by, amount]
      properties:
        time: { $ref: "#/components/schemas/Time" }
        reservation: { type: [integer, "null"] }
        user: { type: string }
        what: { type: string }
        by: { type: string }
        amount: { type: number }
    Purse:
      type: [object, "null"]
      required: [budget, spent, left]
      properties:
        budget: { type: [number, "null"] }
        spent: { type: number }
        left: { type: [number, "null"] }
        entries: { type: array, items: { $ref: "#/components/schemas/Entry" } }
    Verdict:
      type: object
      required: [job, code, message, waiting_helps, estimated_start]
      properties:
        job: { type: string }
        code: { type: string }
        message: { type: string }
        waiting_helps: { type: boolean }
        estimated_start: { $ref: "#/components/schemas/TimeOrNull" }
        reservation: { type: integer }
        guaranteed_until: { $ref: "#/components/schemas/TimeOrNull" }
    Window:
      type: object
      required: [name, start, end, nodes, kind, floating]
      properties:
        name: { type: string }
        start: { $ref: "#/components/schemas/Time" }
        end: { $ref: "#/components/schemas/TimeOrNull" }
        nodes: { type: string }
        kind: { enum: [maintenance, reservation] }
        floating: { type: boolean }
    Key:
      type: object
      required: [name, prefix, scope, created, last_used, revoked]
      properties:
        name: { type: string }
        prefix: { type: string }
        scope: { enum: [read_only, read_write] }
        created: { $ref: "#/components/schemas/Time" }
        last_used: { $ref: "#/components/schemas/TimeOrNull", description: To within an hour. }
        revoked: { $ref: "#/components/schemas/TimeOrNull" }
    Health:
      type: object
      required: [healthy, mode, observed_at, problems, faults]
      properties:
        healthy: { type: boolean }
        mode: { enum: [enforce, observe, disabled] }
        faults: { $ref: "#/components/schemas/Texts", description: The codes of the doctor's faults. }
        observed_at: { $ref: "#/components/schemas/Time" }
        problems: { $ref: "#/components/schemas/Texts", description: Only their subjects. }
    GpuClass:
      type: object
      required: [id, name, label_value, total_gpus, effective_gpus_today, su_rate_per_hour, max_gpus_per_reservation, is_active]
      properties:
        id: { type: integer }
        name: { type: string }
        label_value: { type: string, description: The GRES type. }
        total_gpus: { type: integer }
        effective_gpus_today: { type: integer, description: Those in service now. }
        su_rate_per_hour: { type: number }
        max_gpus_per_reservation: { type: [integer, "null"] }
        is_active: { type: boolean }
    Ask:
      type: object
      required: [username, group_name, gpu_class_id, gpu_count]
      properties:
        username: { type: string }
        group_name: { type: [string, "null"], description: The workspace. Only a candidate may have null. }
        gpu_class_id: { type: integer }
        gpu_count: { type: integer, minimum: 1 }
        duration_seconds: { type: integer, description: Of a lease. From 60 seconds to 366 days. }
        best_effort: { type: boolean }
    Overstay:
      type: object
      required: [pod_uid, gpu_count, start_utc, end_utc]
      properties:
        pod_uid: { type: string }
        gpu_count: { type: integer, minimum: 1 }
        start_utc: { type: string, format: date-time }
        end_utc: { type: string, format: date-time }
        end_reason: { type: [string, "null"], maxLength: 32 }
    Row:
      type: object
      required: [id, kind, status, user_id, user, group_id, group, gpu_class_id, gpu_class, gpu_count, start_utc, end_utc,
        start_dt, end_dt, date, su_cost_user, su_cost_group, su_cost_original, notes, created_at, updated_at, cancelled_at,
        cancel_reason, continued_from_id]
      properties:
        id: { type: integer }
        kind: { enum: [booking, on_demand, best_effort] }
        status: { enum: [active, cancelled] }
        user_id: { type: integer }
        user: { type: object, required: [id, username], properties: { id: { type: integer }, username: { type: string } } }
        group_id: { type: integer }
        group: { type: object, required: [id, name], properties: { id: { type: integer }, name: { type: string } } }
        gpu_class_id: { type: integer }
        gpu_class:
          type: object
          required: [id, name, label_value]
          properties: { id: { type: integer }, name: { type: string }, label_value: { type: string } }
        gpu_count: { type: integer }
        start_utc: { $ref: "#/components/schemas/Time" }
        end_utc: { $ref: "#/components/schemas/Time", description: An extension moves it. }
        start_dt: { $ref: "#/components/schemas/LocalTime" }
        end_dt: { $ref: "#/components/schemas/LocalTime" }
        date: { type: string, format: date }
        su_cost_user: { type: number }
        su_cost_group: { type: number }
        su_cost_original: { type: number, description: The price of the whole window. }
        notes: { type: [string, "null"] }
        created_at: { $ref: "#/components/schemas/Time" }
        updated_at: { $ref: "#/components/schemas/Time" }
        cancelled_at: { $ref: "#/components/schemas/TimeOrNull" }
        cancel_reason: { type: [string, "null"] }
        continued_from_id: { type: "null" }
        name: { type: [string, "null"], description: This and the rest are gpuresv's additions to the protocol. }
        team: { type: boolean }
        per_user: { type: [integer, "null"] }
        keep: { type: boolean }
        node_count: { type: integer }
