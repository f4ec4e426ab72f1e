openapi: 3.0.3
info:
  title: Bank Balance
  version: "1"
  description: |
    Any instance of a job answers any of these, from committed data only. Amounts are exact JSON numbers of
    any width: read them as decimals, not floats. docs/api.md has the rules for tokens, TLS and stale answers.
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
  - {}

paths:
  /v1/accounts:
    get:
      operationId: listAccounts
      summary: A page of all accounts, in the byte order of their names
      parameters: &listParameters
        - { name: prefix, in: query, description: Only keys that begin with this., schema: { type: string } }
        - { name: after, in: query, description: Only keys after this one. Empty is the list's start., schema: { type: string } }
        - { name: from, in: query, description: Only this key and those after it., schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
      responses:
        "200":
          description: The page. It is stale if any task's part is.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [accounts, next, stale]
                properties:
                  accounts:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, count, balance, time]
                      properties: &account
                        name: { type: string }
                        escaped: { $ref: "#/components/schemas/Escaped" }
                        count: { type: integer, format: int64, minimum: 0 }
                        balance: { type: number }
                        time: { type: string, format: date-time, description: The latest time of a transaction. }
                        currency: { type: string, description: "In capitals, if a transaction has stated one." }
                        held: { type: number, description: "The sum of the open holds, unless it is 0." }
                        floor: { type: number, description: "The lowest that a command may leave available, unless it is 0." }
                  next: { $ref: "#/components/schemas/Next" }
                  <<: &freshness
                    stale: { type: boolean, description: The answer may lack commits. }
                    as_of: { type: string, format: date-time, description: "If stale: the last commit that the copy is known to have." }
                    age_seconds: { type: number, minimum: 0, description: "If stale: the time since as_of." }
        <<: &problems
          "400": { $ref: "#/components/responses/Problem" }
          "401": { $ref: "#/components/responses/Problem" }
          "403": { $ref: "#/components/responses/Problem" }
          "404": { $ref: "#/components/responses/Problem" }
          "503": { $ref: "#/components/responses/Unavailable" }

  /v1/accounts/{name}:
    parameters: &name
      - { name: name, in: path, required: true, description: "Percent-encoded, slashes too.", schema: { type: string } }
      - { name: name, in: query, description: "The account, if the path has `-` in its place.", schema: { type: string } }
    get:
      operationId: getAccount
      summary: An account as it is, or its balance at a time
      parameters:
        - name: at
          in: query
          description: An ISO 8601 time or date. Sums only the transactions dated before it, or fails with not_kept.
          schema: { type: string }
      responses:
        "200":
          description: The account. If asked with `at`, it has that in place of `time`, and neither `held` nor `floor`.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, count, balance, stale]
                oneOf: [{ required: [time] }, { required: [at] }]
                properties:
                  at: { type: string, format: date-time }
                  <<: [*account, *freshness]
        <<: *problems

  /v1/accounts/{name}/transactions:
    parameters: *name
    get:
      operationId: getHistory
      summary: An account's transactions and commands, the last counted first
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
        - { name: before, in: query, description: "Where the last page ended, as it stands in `next`.", schema: { type: string } }
      responses:
        "200":
          description: A page of the history.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, transactions, complete, next, stale]
                properties:
                  name: { type: string }
                  escaped: { $ref: "#/components/schemas/Escaped" }
                  transactions:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [amount, time, count, balance, outcome]
                      properties: &transaction
                        id: { type: string }
                        amount: { type: number, description: "What it has added to the balance: 0 for a hold, or if declined." }
                        time: { type: string, format: date-time, description: "Its own time, or else its record's." }
                        count: { type: integer, format: int64, description: The account's count after it. }
                        balance: { type: number, description: The account's balance after it. }
                        outcome: { type: string, enum: [counted, declined, dead, in_transit, returned] }
                        reason: { type: string, description: "Why it was declined, dead or returned." }
                        command:
                          type: string
                          enum: [withdraw, transfer, hold, capture, release, reverse, floor, credit, return]
                          description: This field and those below are only for commands, and for the two ends of a transfer.
                        requested: { type: number, description: The command's own amount. }
                        to: { type: string }
                        from: { type: string, description: The other account of a credit or a return. }
                        of: { type: string }
                        held: { type: number, description: What the account holds after it. }
                        floor: { type: number, description: The account's floor after it. }
                  complete: { type: boolean, description: "False if transactions are missing from this page, or from just before it." }
                  next: { $ref: "#/components/schemas/Next" }
                  <<: *freshness
        <<: *problems

  /v1/accounts/{name}/transactions/{id}:
    parameters: *name
    get:
      operationId: getTransaction
      summary: What came of the transaction with an id
      parameters:
        - { name: id, in: path, required: true, description: "Percent-encoded, slashes too.", schema: { type: string } }
        - { name: id, in: query, description: "The id, if the path has `-` in its place.", schema: { type: string } }
        - { name: wait, in: query, description: "How long to wait for the commit, such as 5s; at most 20s.", schema: { type: string } }
      responses:
        "200":
          description: |
            The transaction, which every later current read of the account includes. A dead letter has only its reason and the
            time at which it was refused. One that counted before there was a history has no count and no balance.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, id, outcome, stale]
                properties:
                  name: { type: string }
                  escaped: { $ref: "#/components/schemas/Escaped" }
                  stale: { type: boolean, enum: [false] }
                  <<: *transaction
        <<: *problems

  /v1/accounts/{name}/owner:
    parameters: *name
    get:
      operationId: getAccountOwner
      summary: Where an account is, or would be, kept
      responses:
        "200": { $ref: "#/components/responses/Owner" }
        <<: *problems

  /v1/accounts/{name}/windows:
    parameters: *name
    get:
      operationId: getWindows
      summary: An account's windows that have transactions, oldest first
      parameters: &range
        - { name: from, in: query, description: An ISO 8601 time or date. Only spans that reach this or later., schema: { type: string } }
        - { name: to, in: query, description: An ISO 8601 time or date. Only spans that start before this., schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 10000 } }
        - { name: resume, in: query, description: Only as a page's next gives it for windows that end after the year 9999., schema: { type: integer } }
      responses:
        "200":
          description: The windows. Each runs up to, but without, its end.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, windows, whole_since, kept_since, next, stale]
                properties:
                  windows: { type: array, items: { $ref: "#/components/schemas/Span" } }
                  <<: &spans
                    name: { type: string }
                    escaped: { $ref: "#/components/schemas/Escaped" }
                    whole_since:
                      type: string
                      format: date-time
                      nullable: true
                      description: Transactions that were counted while the spans were off all lie before this. Null if there are none.
                    kept_since:
                      type: string
                      format: date-time
                      nullable: true
                      description: What closed before this has expired.
                    next: { $ref: "#/components/schemas/Next" }
                    <<: *freshness
        <<: *problems

  /v1/accounts/{name}/sessions:
    parameters: *name
    get:
      operationId: getSessions
      summary: An account's sessions, oldest first
      parameters: *range
      responses:
        "200":
          description: The sessions. Each runs from its first transaction to its last.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, sessions, whole_since, kept_since, next, stale]
                properties:
                  sessions: { type: array, items: { $ref: "#/components/schemas/Span" } }
                  <<: *spans
        <<: *problems

  /v1/counts:
    get:
      operationId: listCounts
      summary: A page of the count job's groups, in the byte order of their keys
      parameters: *listParameters
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [counts, next, stale]
                properties:
                  counts:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [key, count]
                      properties: &count
                        key: { type: string }
                        escaped: { $ref: "#/components/schemas/Escaped" }
                        count: { type: integer, format: int64, minimum: 1 }
                  next: { $ref: "#/components/schemas/Next" }
                  <<: *freshness
        <<: *problems

  /v1/counts/{key}:
    parameters: &key
      - { name: key, in: path, required: true, description: "Percent-encoded, slashes too.", schema: { type: string } }
      - { name: key, in: query, description: "The key, if the path has `-` in its place.", schema: { type: string } }
    get:
      operationId: getCount
      summary: A group's count
      responses:
        "200":
          description: The count.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [key, count, stale]
                properties: { <<: [*count, *freshness] }
        <<: *problems

  /v1/counts/{key}/owner:
    parameters: *key
    get:
      operationId: getCountOwner
      summary: Where a group's count is, or would be, kept
      responses:
        "200": { $ref: "#/components/responses/Owner" }
        <<: *problems

  /v1/sums:
    get:
      operationId: listSums
      summary: A page of the sum job's groups, in the byte order of their keys
      parameters: *listParameters
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [sums, next, stale]
                properties:
                  sums:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [key, sum]
                      properties: &sum
                        key: { type: string }
                        escaped: { $ref: "#/components/schemas/Escaped" }
                        sum: { type: number, description: "Exact: do not read it as a float." }
                  next: { $ref: "#/components/schemas/Next" }
                  <<: *freshness
        <<: *problems

  /v1/sums/{key}:
    parameters: *key
    get:
      operationId: getSum
      summary: A group's sum
      responses:
        "200":
          description: The sum.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [key, sum, stale]
                properties: { <<: [*sum, *freshness] }
        <<: *problems

  /v1/sums/{key}/owner:
    parameters: *key
    get:
      operationId: getSumOwner
      summary: Where a group's sum is, or would be, kept
      responses:
        "200": { $ref: "#/components/responses/Owner" }
        <<: *problems

  /v1/dead-letters:
    get:
      operationId: listDeadLetters
      summary: The records that the job could not use, newest first
      parameters: &refusedParameters
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 200, default: 50 } }
        - { name: before, in: query, description: "Where the last page ended, as it stands in `next`.", schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Refused" }
        <<: *problems

  /v1/declined:
    get:
      operationId: listDeclined
      summary: The commands that the balance job has declined, newest first
      parameters: *refusedParameters
      responses:
        "200": { $ref: "#/components/responses/Refused" }
        <<: *problems

  /v1/status:
    get:
      operationId: getStatus
      summary: What all instances of the job are doing
      responses:
        "200":
          description: The status. An instance that does not answer has an error.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        <<: *problems

  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process serves, and its state disk answers
      security: []
      responses:
        "200":
          description: It does, with or without Kafka.
          content:
            application/json:
              schema: { type: object, required: [healthy], properties: { healthy: { type: boolean } } }
        "403": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /readyz:
    get:
      operationId: getReadiness
      summary: Whether the instance is in its group, and all its tasks run and make progress
      security: []
      responses:
        "200":
          description: It is, and does.
          content:
            application/json:
              schema: { type: object, required: [ready], properties: { ready: { type: boolean } } }
        "403": { $ref: "#/components/responses/Problem" }
        "503": { $ref: "#/components/responses/Unavailable" }

  /metrics:
    get:
      operationId: getMetrics
      summary: This instance's Prometheus metrics
      security: []
      responses:
        "200":
          description: The metrics.
          content:
            text/plain:
              schema: { type: string }
        "403": { $ref: "#/components/responses/Problem" }

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: BALANCER_API_TOKEN. Only an instance on loopback that has none serves without it.

  responses:
    Owner:
      description: The placement by the group's latest plan.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [partition, owner, standbys]
            properties:
              partition: { type: integer, minimum: 0, description: "Of the output topic; also the task's number." }
              owner: { type: string, description: The advertised HOST:PORT. }
              standbys: { type: array, items: { type: string } }
    Refused:
      description: A page of records, read from Kafka.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [topic, records, next]
            properties:
              topic: { type: string, description: The topic that holds them. }
              next: { $ref: "#/components/schemas/Next" }
              records:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [reason, detail, refused_at, topic, partition, offset, key, value, truncated]
                  properties:
                    reason: { type: string }
                    detail: { type: string }
                    refused_at: { type: string, format: date-time }
                    topic: { type: string, description: "With partition and offset: where the job read the record." }
                    partition: { type: integer }
                    offset: { type: integer, format: int64 }
                    key: { type: string, description: 'Bytes that are not UTF-8 are spelled \xNN, here and in value.' }
                    value: { type: string, description: JSON text if the record has a schema and fits it. }
                    truncated: { type: boolean, description: The key or the value is cut short. The limit for each is 4 KB. }
    Problem:
      description: The request is refused, or there is no such key.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Problem" }
    Unavailable:
      description: The answer is not known just now.
      headers:
        Retry-After: { required: true, schema: { type: integer } }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Problem" }

  schemas:
    Problem:
      type: object
      additionalProperties: false
      required: [code, message]
      properties:
        code:
          type: string
          enum: [bad_request, not_kept, unauthorized, token_not_set, bad_host, not_found, no_route, bad_method, unavailable]
        message: { type: string, description: For people; it may change. }
    Escaped:
      type: string
      description: Only for a key that is not UTF-8, which JSON cannot hold. Its spelling in a path.
    Next:
      type: string
      nullable: true
      description: The path and query of the next page, or null on the last.
    Span:
      type: object
      additionalProperties: false
      required: [start, end, count, balance, in, out]
      properties:
        start: { type: string, format: date-time }
        end: { type: string, format: date-time }
        count: { type: integer, format: int64, minimum: 1 }
        balance: { type: number, description: "The net sum: in less out." }
        in: { type: number, minimum: 0 }
        out: { type: number, minimum: 0 }
        partial: { type: boolean, description: It may lack transactions from before whole_since. }
    Status:
      type: object
      additionalProperties: false
      required: [job, group, inputs, output, tasks, ready, lag, dead_letters, instances]
      properties:
        job: { type: string, enum: [balance, count, filter, join] }
        group: { type: string }
        inputs: { type: array, items: { type: string } }
        output: { type: string }
        collection: { type: string, enum: [accounts, counts, sums], description: "What the job serves under /v1, if anything." }
        spans:
          type: object
          additionalProperties: false
          description: The windows and sessions that are on.
          properties:
            window_millis: { type: integer, format: int64 }
            hop_millis: { type: integer, format: int64 }
            session_gap_millis: { type: integer, format: int64 }
        tasks: { type: integer, description: 0 until the instance has joined its group. }
        ready: { type: boolean, description: "Every task runs on an instance that is ready. If not, lag and dead_letters may be too low." }
        lag: { type: integer, format: int64 }
        dead_letters: { type: integer, format: int64, description: Since the job's first start. }
        instances: { type: array, items: { $ref: "#/components/schemas/Instance" } }
    Instance:
      type: object
      additionalProperties: false
      required: [instance, address, ready, records, tasks]
      properties:
        instance: { type: string }
        address: { type: string }
        error: { type: string, description: Why it did not answer. }
        kafka_error: { type: string, description: Why it cannot reach Kafka. }
        ready: { type: boolean }
        records: { type: integer, format: int64, description: The input records that it has committed since it started. }
        tasks: { type: array, items: { $ref: "#/components/schemas/Task" } }
    Task:
      type: object
      additionalProperties: false
      required: [task, state, remaining, dead_letters, lags]
      properties:
        task: { type: integer }
        state: { type: string, enum: [running, restoring, standby, unknown] }
        stalled: { type: string, description: "Why it makes no progress, if it makes none." }
        remaining: { type: integer, format: int64, description: The offsets that a restore has yet to read. }
        dead_letters: { type: integer, format: int64 }
        declined: { type: integer, format: int64, description: "The commands declined since the job's first start, if any." }
        in_transit: { type: integer, format: int64, description: "The transfers that it has sent and that are not known to have arrived, if any." }
        lags:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [topic, partition, records, blocked]
            properties:
              topic: { type: string }
              partition: { type: integer }
              records: { type: integer, format: int64 }
              blocked: { type: boolean, description: The task waits behind someone's open transaction. }
