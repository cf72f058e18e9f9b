openapi: 3.1.0
info:
  title: scaler gateway
  version: "1"
  description: >-
    What `scaler-publisher serve` answers. A request takes effect once for each group, source and id, for as long as
    results are kept, so sending it again with the same id is always safe. Later versions may add keys to any response.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:8081
security:
  - token: []
  - {}

paths:
  /v1/groups/{group}/requests:
    post:
      operationId: sendRequest
      summary: Store a request
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/prefer"
        - name: Idempotency-Key
          in: header
          description: The request's id, bare or in double quotes. It outranks the body's and the CloudEvent's.
          schema: {type: string, minLength: 1}
      requestBody:
        required: true
        description: Up to 64 KiB. A CloudEvent in binary mode is plain JSON with ce- headers.
        content:
          application/json:
            schema: {$ref: request.schema.json}
          application/cloudevents+json:
            schema:
              type: object
              required: [specversion]
              properties:
                specversion: {type: string}
                id: {type: string}
                source: {type: string}
                expirytime: {type: string, format: date-time}
                traceparent: {type: string}
                data: {$ref: request.schema.json}
      responses:
        "200": {$ref: "#/components/responses/result"}
        "202":
          description: JetStream has stored the request, and no result came within `wait`. A repeat gets this answer too.
          headers:
            Location: {description: Where the result will be., required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Accepted", required: [sequence, repeat]}
        "400": {$ref: "#/components/responses/invalid"}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "404": {$ref: "#/components/responses/unknown"}
        "413": {$ref: "#/components/responses/tooLarge"}
        "422":
          description: The id belongs to an earlier request with other content, which stands.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/groups/{group}/requests/{id}:
    get:
      operationId: getResult
      summary: Read what became of a request
      parameters:
        - $ref: "#/components/parameters/group"
        - {name: id, in: path, required: true, description: With -dry-run added for a dry run., schema: {type: string}}
        - name: source
          in: query
          description: The request's source. A token outranks it.
          schema: {type: string, default: default}
        - $ref: "#/components/parameters/wait"
      responses:
        "200": {$ref: "#/components/responses/result"}
        "202":
          description: The request is open, or the group has requests that no worker has read yet.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Accepted"}
        "400": {$ref: "#/components/responses/invalid"}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "404": {$ref: "#/components/responses/unknown"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/groups:
    get:
      operationId: listGroups
      summary: Read the status of every group
      responses:
        "200":
          description: The groups that are served now or were before, in order of name.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Status"}}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/groups/{group}:
    get:
      operationId: getGroup
      summary: Read what size a group is, and why
      parameters:
        - $ref: "#/components/parameters/group"
      responses:
        "200":
          description: The group's status.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "404": {$ref: "#/components/responses/unknown"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/groups/{group}/history:
    get:
      operationId: getHistory
      summary: Read the changes in a group's machines
      description: A token sees the entries whose `source` or `by` is its source, and an admin's sees all. An answer over 16 MiB is refused.
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/onlySource"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - {name: node, in: query, description: An id or a name., schema: {type: string, minLength: 1}}
        - {name: claim, in: query, schema: {type: string, minLength: 1}}
      responses:
        "200":
          description: One entry a line, oldest first.
          headers:
            Scaler-Gap: {$ref: "#/components/headers/gap"}
            Scaler-Gap-Count: {$ref: "#/components/headers/gapCount"}
          content:
            application/x-ndjson:
              schema: {$ref: "history.schema.json#/$defs/entry"}
        "400": {$ref: "#/components/responses/invalid"}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "404": {$ref: "#/components/responses/unknown"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/usage:
    get:
      operationId: getUsage
      summary: Read who had the machines, and an estimate of what that cost
      description: The window is by default the last 30 days. A token sees its own source's claims, and an admin's sees all.
      parameters:
        - $ref: "#/components/parameters/onlyGroup"
        - $ref: "#/components/parameters/onlySource"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - name: by
          in: query
          schema: {type: string, pattern: "^(source|group|claim|instanceType|label:.+)$", default: source}
      responses:
        "200":
          description: One row a line, the largest first.
          headers:
            Scaler-Costs: {required: true, schema: {const: estimated}}
            Scaler-Unpriced-Seconds: {description: How much of the rows' time has no price., required: true, schema: {type: number}}
            Scaler-Gap: {$ref: "#/components/headers/gap"}
            Scaler-Gap-Count: {$ref: "#/components/headers/gapCount"}
          content:
            application/x-ndjson:
              schema:
                type: object
                required: [key, nodeSeconds, cost]
                properties:
                  key: {type: string, examples: [web, (base), (idle), (none)]}
                  nodeSeconds: {type: number}
                  cost: {type: number, description: An estimate.}
        "400": {$ref: "#/components/responses/invalid"}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "404": {$ref: "#/components/responses/unknown"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/results:
    get:
      operationId: listResults
      summary: List completed and failed requests
      description: A token sees its own source's results, and an admin's sees all.
      parameters:
        - $ref: "#/components/parameters/onlyGroup"
        - $ref: "#/components/parameters/onlySource"
        - $ref: "#/components/parameters/since"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: before, in: query, description: As the Link header of the previous page has it., schema: {type: integer}}
      responses:
        "200":
          description: One result a line, newest first.
          headers:
            Link: {description: 'The next page, as rel="next", unless this is the last.', schema: {type: string}}
          content:
            application/x-ndjson:
              schema:
                $ref: "result.schema.json#/$defs/data"
                required: [time]
                properties:
                  time: {type: string, format: date-time}
        "400": {$ref: "#/components/responses/invalid"}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "404": {$ref: "#/components/responses/unknown"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/alerts:
    post:
      operationId: sendAlerts
      summary: Take an Alertmanager or Grafana webhook
      description: >-
        An alert with scale_group and scale_count, and optionally scale_ttl, among its labels or annotations is a claim
        named by its fingerprint. Firing makes or renews it and resolved releases it.
      parameters:
        - $ref: "#/components/parameters/prefer"
      requestBody:
        required: true
        description: Up to 8 MiB and 50,000 alerts. Other keys are ignored.
        content:
          application/json:
            schema:
              type: object
              required: [alerts]
              properties:
                alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}}
                status: {type: string, description: "If resolved, so is each alert that has no status."}
                truncatedAlerts: {type: integer, description: How many alerts the sender left out.}
      responses:
        "200":
          description: All that the usable alerts call for is stored.
          content:
            application/json:
              schema:
                type: object
                required: [alerts]
                properties:
                  alerts: {$ref: "#/components/schemas/AlertReports"}
                  truncatedAlerts: {type: integer, description: "The webhook's own, unless that is 0."}
                  warning: {type: string, description: What follows from truncatedAlerts.}
        "400": {$ref: "#/components/responses/invalid", description: "The body is no webhook, or every alert in it is rejected."}
        "401": {$ref: "#/components/responses/unauthorized"}
        "403": {$ref: "#/components/responses/foreign"}
        "413": {$ref: "#/components/responses/tooLarge"}
        "503": {$ref: "#/components/responses/unavailable"}

  /v1/node/check-in:
    post:
      operationId: checkIn
      summary: Say that a node is alive
      security: [{nodeToken: []}]
      responses:
        "200":
          description: How the node stands.
          headers:
            Retry-After: {description: "When to call again, in whole seconds.", required: true, schema: {type: integer, minimum: 1}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Standing"}
        "401": {$ref: "#/components/responses/noSuchNode"}
        "413": {$ref: "#/components/responses/tooLarge"}
        "429": {$ref: "#/components/responses/again"}
        "503": {$ref: "#/components/responses/again"}

  /v1/node/bootstrap:
    get:
      operationId: getBootstrap
      summary: Fetch a node's secret from the source that has claimed it
      security: [{nodeToken: []}]
      parameters:
        - {name: wait, in: query, description: "How long to wait for a claim, up to 5m.", schema: {type: string, examples: [60s]}}
      responses:
        "200":
          description: The bytes of the source's reply.
          content: {application/octet-stream: {}}
        "204":
          description: No claim holds the node.
        "400": {$ref: "#/components/responses/invalid"}
        "401": {$ref: "#/components/responses/noSuchNode"}
        "413": {$ref: "#/components/responses/tooLarge"}
        "429": {$ref: "#/components/responses/again"}
        "503": {$ref: "#/components/responses/again"}

  /v1/node/done:
    post:
      operationId: finishNode
      summary: Have a node deleted, with no drain
      security: [{nodeToken: []}]
      responses:
        "200":
          description: It is saved that the node is done.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Standing"}
        "401": {$ref: "#/components/responses/noSuchNode"}
        "413": {$ref: "#/components/responses/tooLarge"}
        "429": {$ref: "#/components/responses/again"}
        "503": {$ref: "#/components/responses/again"}

  /:
    get:
      operationId: getPage
      summary: Show the status page
      description: What the page itself reads under /ui/ is not part of this API.
      responses:
        "200":
          description: The page.
          content: {text/html: {}}
        "401":
          description: The same page, which asks for a token.
          content: {text/html: {}}
        "403": {$ref: "#/components/responses/foreign"}

  /v1/connectors/{name}/webhook:
    post:
      operationId: promptConnector
      summary: Have a Gitea connector read its demand now
      description: Only the signature is looked at, over a body of up to 1 MiB.
      security: []
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: X-Gitea-Signature, in: header, description: "The body's HMAC-SHA256, in hex.", schema: {type: string}}
      responses:
        "204": {description: It will.}
        "403": {$ref: "#/components/responses/unsigned"}

  /healthz:
    get:
      operationId: getHealth
      summary: Say that the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/ok"}

  /readyz:
    get:
      operationId: getReadiness
      summary: Say whether the requests stream answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/ok"}
        "503": {$ref: "#/components/responses/unavailable"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed with --tokens. The token fixes the source.}
    nodeToken: {type: http, scheme: bearer, description: "A node's own token, which opens only the /v1/node/ routes."}

  parameters:
    group:
      name: group
      in: path
      required: true
      schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"}
    prefer:
      name: Prefer
      in: header
      description: With `reply`, as Knative sends it, a 200 or 202 has no body.
      schema: {type: string, examples: [reply]}
    wait:
      name: wait
      in: query
      description: How long to wait for the result, up to 1h.
      schema: {type: string, examples: [60s]}
    onlyGroup: {name: group, in: query, description: "By default, all.", schema: {type: string, minLength: 1}}
    onlySource: {name: source, in: query, description: "By default, all that the caller may see.", schema: {type: string, minLength: 1}}
    since:
      name: since
      in: query
      description: The start of the window. How long ago, a date in UTC, or RFC 3339.
      schema: {type: string, examples: [24h, 30d, "2026-03-01", "2026-03-01T09:00:00Z"]}
    until: {name: until, in: query, description: "The end of the window, which is not in it. Written as `since` is.", schema: {type: string}}

  headers:
    gap:
      description: One for each of the first 10 gaps in the history, as JSON with `group`, `cause`, `from`, `to` and `missing`.
      schema: {type: string}
    gapCount:
      description: How many gaps there are, if any.
      schema: {type: integer}

  responses:
    ok:
      description: All is well.
      content: {text/plain: {}}
    result:
      description: The result. A request that failed has one too, so read `outcome`.
      content:
        application/json:
          schema: {$ref: "result.schema.json#/$defs/data"}
    invalid:
      description: The body, a header or a parameter is wrong. Nothing was stored.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    unauthorized:
      description: The gateway has tokens, and the call has none of them.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    noSuchNode:
      description: The call has no token of a node that exists.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    again:
      description: The call is over a limit, or nobody answered it. Make it again.
      headers:
        Retry-After: {description: In seconds., required: true, schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    unsigned:
      description: No connector of that name has the secret that signed the call.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    foreign:
      description: The gateway has no tokens, and the call comes from another origin's page or names a host that is not loopback.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    unknown:
      description: There is no such group or request.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    tooLarge:
      description: The body is over the limit.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    unavailable:
      description: NATS is away or refuses. A request may have been stored all the same, so send it again with the same id.
      headers:
        Retry-After: {description: In seconds., required: true, schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, minLength: 1}
        id: {type: string, description: The id to send again after a 503.}
        alerts: {$ref: "#/components/schemas/AlertReports"}
        truncatedAlerts: {type: integer}
        warning: {type: string}

    Standing:
      type: object
      required: [name, id, group, draining, intervalSeconds]
      properties:
        name: {type: string}
        id: {type: string}
        group: {type: string}
        claim: {type: string, description: "The claim that holds the node, if one does."}
        source: {type: string, description: That claim's source.}
        draining: {type: boolean, description: The node is on its way out.}
        intervalSeconds: {type: number, description: How soon to check in again.}

    Accepted:
      type: object
      required: [group, source, id]
      properties:
        group: {type: string}
        source: {type: string}
        id: {type: string, description: The id under which the result will be.}
        sequence: {type: integer, description: Where this copy stands in the requests stream.}
        repeat: {type: boolean, description: The id is open or has a result. A repeat that no worker has read yet is not noticed.}

    Alert:
      type: object
      properties:
        status: {enum: [firing, resolved]}
        labels: {type: object, additionalProperties: {type: string}}
        annotations: {type: object, additionalProperties: {type: string}}
        startsAt: {type: string, format: date-time}
        endsAt: {type: string, format: date-time}
        fingerprint: {type: string, maxLength: 64}

    AlertReports:
      description: One for each alert, in the webhook's order.
      type: array
      items:
        type: object
        required: [outcome]
        properties:
          fingerprint: {type: string}
          group: {type: string}
          outcome: {enum: [claimed, released, stale, ignored, rejected, unstored]}
          id: {type: string, description: The id of the request that is stored for it.}
          detail: {type: string}

    Status:
      type: object
      required: [group, account, provider, state, served, condition, min, max, base, target, size, ready, epoch, epochs, nodes, claims, open, pauses, soldOut, sequence]
      properties:
        group: {type: string}
        account: {type: string}
        provider: {type: string}
        state: {enum: [pending, scaling, stable, updating, failing]}
        served: {type: boolean, description: A live worker has the group in its configuration.}
        held: {type: boolean, description: The group's machines are left as they are until somebody acts. `lastError` says why.}
        condition:
          description: Whether somebody should look at the group, and why.
          type: object
          required: [healthy, word]
          properties:
            healthy: {type: boolean}
            word: {type: string, description: "unreadable, unserved, held, failing, degraded or short if it is not healthy, and else paused or its state."}
            troubles:
              type: array
              items:
                type: object
                required: [kind, message]
                properties:
                  kind: {type: string}
                  message: {type: string}
                  minor: {type: boolean, description: It leaves the group healthy.}
        min: {type: integer}
        max: {type: integer}
        base: {type: integer}
        target: {type: integer, description: The base and the granted claims.}
        size: {type: integer, description: Every node.}
        ready: {type: integer, description: The nodes that are ready and not on their way out.}
        epoch: {type: integer}
        singleUse: {type: boolean, description: A node that a claim has held is deleted when it is freed.}
        maxRemoval: {type: integer, description: The most nodes that a request may take unless it is forced.}
        checksIn: {type: boolean, description: New nodes are ready only once they have checked in.}
        drainVia: {type: string, description: "How nodes are asked about before they are deleted, if they are."}
        spares:
          type: object
          required: [wanted, ready]
          properties:
            wanted: {type: integer}
            ready: {type: integer}
        health:
          type: object
          properties:
            unhealthy: {type: integer}
            silent: {type: integer, description: Those of the unhealthy nodes that have stopped checking in.}
            braked: {type: boolean, description: "More are unhealthy than maxUnhealthy allows, so none is replaced."}
            noGateway: {type: boolean, description: Check-ins are overdue and no gateway passes any on.}
            aged: {type: integer}
            failedBoots: {type: integer}
            nextBoot: {type: string, format: date-time}
            failedRemovals: {type: integer, description: "The nodes whose removal has failed, and is tried again."}
            rollFailures: {type: integer}
            rollHalted: {type: boolean}
        members:
          description: Set for a pool, in its order of preference. Its `nodes` are those that these hold for its claims, each with its `group`.
          type: array
          items:
            type: object
            required: [group, nodes]
            properties:
              group: {type: string}
              nodes: {type: integer, description: "Those that it has, or is making, for the pool's claims."}
              passedOver:
                description: Why it did not deliver the last time that it was its turn.
                type: object
                required: [reason, message, at]
                properties:
                  reason: {type: string}
                  message: {type: string}
                  at: {type: string, format: date-time}
        epochs:
          type: array
          items:
            type: object
            required: [epoch, state, count, ready]
            properties:
              epoch: {type: integer}
              state: {type: string}
              count: {type: integer}
              ready: {type: integer}
              instanceType: {type: string}
              details: {type: object, additionalProperties: {type: string}}
        nodes:
          type: array
          items:
            $ref: "result.schema.json#/$defs/node"
            required: [state, epoch, use]
            properties:
              state: {type: string}
              epoch: {type: integer}
              use: {type: string}
              claim: {type: string}
              source: {type: string}
              pool: {type: string, description: Set if the claim is one of this pool's.}
              protected: {type: boolean}
              surplus: {type: boolean, description: 'Nobody holds the node, and its removal has failed and is tried again.'}
              checkIn: {enum: [awaited, heard, silent]}
              unhealthy: {type: boolean}
              aged: {type: boolean}
        claims:
          type: array
          items:
            type: object
            required: [name, source, count, granted, nodes, expiresAt]
            properties:
              name: {type: string}
              source: {type: string}
              count: {type: integer}
              granted: {type: integer}
              nodes: {type: array, items: {type: string}}
              expiresAt: {type: string, format: date-time}
              reason: {type: string}
              labels: {type: object, additionalProperties: {type: string}}
              pool: {type: string, description: Set on the group's share of a claim of this pool.}
              partial: {type: boolean}
              priority: {type: integer}
        open:
          type: array
          items:
            type: object
            required: [id, source, action, sequence, waitingFor, attempts]
            properties:
              id: {type: string}
              source: {type: string}
              action: {type: string}
              sequence: {type: integer}
              waitingFor: {type: string}
              attempts: {type: integer}
              deadline: {type: string, format: date-time}
        pauses:
          type: array
          items:
            type: object
            required: [source, since]
            properties:
              direction: {enum: [up, down]}
              source: {type: string}
              reason: {type: string}
              since: {type: string, format: date-time}
              until: {type: string, format: date-time}
        others:
          description: >-
            Only with --private-claims. It totals other sources' claims and open requests, which `claims` and `open` then
            leave out. Their nodes have no `claim` or `source`, and their pauses an empty `source` and no `reason`.
          type: object
          required: [claims, count, granted, open]
          properties:
            claims: {type: integer}
            count: {type: integer, description: The nodes that those claims ask for.}
            granted: {type: integer, description: Their part of the target.}
            open: {type: integer}
        soldOut:
          type: array
          items:
            type: object
            required: [spec, until]
            properties:
              spec: {type: string}
              until: {type: string, format: date-time}
        lastError:
          type: object
          required: [reason, message, at]
          properties:
            reason: {type: string}
            message: {type: string}
            at: {type: string, format: date-time}
        nextTry: {type: string, format: date-time}
        sequence: {type: integer, description: That of the last request read from the stream.}
        unread: {type: integer, description: "The requests after it, up to 100, while the group is unserved or cannot be listed."}
        lastFailed:
          description: The last request to end, if it failed. Of another source's, only an admin gets more than reason and at.
          type: object
          required: [reason, at]
          properties:
            id: {type: string}
            source: {type: string}
            action: {type: string}
            reason: {type: string}
            message: {type: string}
            at: {type: string, format: date-time}
