version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true

    # Which package may import which: see docs/architecture.md.
    depguard:
      rules:
        sarama:
          files: ["$all", "!**/internal/kafka/**"]
          deny:
            - { pkg: github.com/IBM/sarama, desc: only internal/kafka knows the client }
        badger:
          files: ["$all", "!**/internal/store/**"]
          deny:
            - { pkg: github.com/dgraph-io/badger, desc: only internal/store knows Badger }
        franz-go:
          files: ["$all", "!$test", "!**/internal/testkit/**", "!**/internal/demo/**", "!**/bench/**", "!**/internal/kafka/*.go", "!**/internal/kafka/read/*.go"]
          deny:
            - { pkg: github.com/twmb/franz-go, desc: "it serves only the demo's broker, tests and bench" }
        kmsg:
          files: ["**/internal/kafka/*.go", "**/internal/kafka/read/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/twmb/franz-go/pkg/kmsg]
          deny:
            - { pkg: github.com/twmb/franz-go, desc: "the client is sarama; kmsg encodes only Fetch, ListOffsets and OffsetForLeaderEpoch, which sarama cannot bound or send with epochs" }
        testkit:
          files: ["$all", "!$test", "!**/bench/**"]
          deny:
            - { pkg: bankbalance/internal/testkit, desc: it serves only tests and bench }
        # Each package's rule lists all that it may import of the project. One without a rule may import none of it.
        leaves:
          files:
            - "**/internal/**"
            - "!**/internal/{stream,job,api,audit,inspect,cli,demo,statement,generate}/*.go"
            - "!**/internal/kafka/**"
            - "!**/internal/{backup,snapshot}/*.go"
            - "!**/internal/{journal,ledger,job/expression,mapping,mapping/propose}/*.go"
            - "!**/internal/statement/**"
            - "!**/internal/stream/{jobapi,layout,group,guard,replica,restore,task,commit}/*.go"
            - "!**/bench/**"
            - "!$test"
          deny:
            - { pkg: bankbalance/, desc: "this package stands on nothing else in the project, or needs a rule in .golangci.yml" }
        kafka:
          files: ["**/internal/kafka/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/kafka/token, bankbalance/internal/reload]
          deny:
            - { pkg: bankbalance/, desc: the client knows nothing of what it carries }
        kafka-parts:
          files: ["**/internal/kafka/{read,token,write}/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/kafka$]
          deny:
            - { pkg: bankbalance/, desc: reading and writing know only the client and not each other }
        journal:
          files: ["**/internal/journal/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/store]
          deny:
            - { pkg: bankbalance/, desc: the journal knows no money and no Kafka }
        values:
          files: ["**/internal/ledger/*.go", "**/internal/job/expression/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/decode]
          deny:
            - { pkg: bankbalance/, desc: the ledger and expressions know only decoded values }
        mapping:
          files: ["**/internal/mapping/**", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/decode, bankbalance/internal/job/expression, bankbalance/internal/ledger, bankbalance/internal/mapping]
          deny:
            - { pkg: bankbalance/, desc: a mapping knows no Kafka and no engine }
        pure:
          files: ["**/internal/ledger/**", "**/internal/mapping/**", "**/internal/job/**", "!$test"]
          deny:
            - { pkg: os, desc: the ledger and the jobs do no I/O }
            - { pkg: net, desc: the ledger and the jobs do no I/O }
            - { pkg: log, desc: the ledger and the jobs do no I/O }
        stream:
          files: ["**/internal/stream/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/kafka, bankbalance/internal/store, bankbalance/internal/stream]
          deny:
            - { pkg: bankbalance/, desc: the engine knows no money and no job }
        jobapi:
          files: ["**/internal/stream/jobapi/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/journal
            - bankbalance/internal/kafka$
            - bankbalance/internal/store
          deny:
            - { pkg: bankbalance/, desc: "the job API knows no other part of the engine" }
        layout:
          files: ["**/internal/stream/layout/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/journal
            - bankbalance/internal/kafka$
            - bankbalance/internal/kafka/read
            - bankbalance/internal/stream/jobapi
          deny:
            - { pkg: bankbalance/, desc: "the layout knows no other part of the engine" }
        group:
          files: ["**/internal/stream/group/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/kafka$
            - bankbalance/internal/stream/layout
          deny:
            - { pkg: bankbalance/, desc: "the group knows tasks only by their numbers" }
        replica:
          files: ["**/internal/stream/replica/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/journal
            - bankbalance/internal/kafka$
            - bankbalance/internal/store
            - bankbalance/internal/stream/layout
          deny:
            - { pkg: bankbalance/, desc: "a replica neither reads nor writes Kafka" }
        restore:
          files: ["**/internal/stream/restore/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/journal
            - bankbalance/internal/kafka$
            - bankbalance/internal/kafka/read
            - bankbalance/internal/store
            - bankbalance/internal/stream/jobapi
            - bankbalance/internal/stream/layout
            - bankbalance/internal/stream/parallel
            - bankbalance/internal/stream/replica
          deny:
            - { pkg: bankbalance/, desc: "a restore writes nothing to Kafka" }
        task:
          files: ["**/internal/stream/task/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/journal
            - bankbalance/internal/kafka
            - bankbalance/internal/store
            - bankbalance/internal/stream/jobapi
            - bankbalance/internal/stream/layout
            - bankbalance/internal/stream/replica
          deny:
            - { pkg: bankbalance/, desc: "a task knows neither its group nor who commits it" }
        guard:
          files: ["**/internal/stream/guard/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/kafka$
            - bankbalance/internal/kafka/read
            - bankbalance/internal/stream/layout
            - bankbalance/internal/stream/replica
          deny:
            - { pkg: bankbalance/, desc: "the guard only reads, and reports" }
        commit:
          files: ["**/internal/stream/commit/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/kafka$
            - bankbalance/internal/kafka/write
            - bankbalance/internal/stream/group
            - bankbalance/internal/stream/layout
            - bankbalance/internal/stream/parallel
            - bankbalance/internal/stream/task
          deny:
            - { pkg: bankbalance/, desc: "a commit reads nothing, and reaches the store only through its tasks" }
        job:
          files: ["**/internal/job/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/decode, bankbalance/internal/job/expression, bankbalance/internal/journal, bankbalance/internal/ledger, bankbalance/internal/mapping, bankbalance/internal/stream/jobapi]
          deny:
            - { pkg: bankbalance/, desc: a job knows no Kafka client and no store }
        api:
          files: ["**/internal/api/*.go", "!$test"]
          list-mode: lax
          allow:
            - bankbalance/internal/decode
            - bankbalance/internal/inspect
            - bankbalance/internal/job
            - bankbalance/internal/kafka$
            - bankbalance/internal/ledger
            - bankbalance/internal/reload
            - bankbalance/internal/stream
          deny:
            - { pkg: bankbalance/, desc: the API reads state through the engine and topics through inspect }
        audit:
          files: ["**/internal/audit/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/decode, bankbalance/internal/job, bankbalance/internal/journal, bankbalance/internal/kafka, bankbalance/internal/ledger, bankbalance/internal/snapshot, bankbalance/internal/store, bankbalance/internal/stream]
          deny:
            - { pkg: bankbalance/, desc: the audit neither prints nor serves }
        snapshot:
          files: ["**/internal/snapshot/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/kafka$, bankbalance/internal/stream/layout]
          deny:
            - { pkg: bankbalance/, desc: the file knows no money and no broker }
        backup:
          files: ["**/internal/backup/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/job, bankbalance/internal/journal, bankbalance/internal/kafka, bankbalance/internal/ledger, bankbalance/internal/snapshot, bankbalance/internal/statement/opening, bankbalance/internal/stream/layout, bankbalance/internal/stream/restore]
          deny:
            - { pkg: bankbalance/, desc: export and import need no engine and no store }
        inspect:
          files: ["**/internal/inspect/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/cli, bankbalance/internal/decode, bankbalance/internal/kafka, bankbalance/internal/stream]
          deny:
            - { pkg: bankbalance/, desc: these tools know no money }
        cli:
          files: ["**/internal/cli/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/decode, bankbalance/internal/kafka]
          deny:
            - { pkg: bankbalance/, desc: both programs share this package }
        demo:
          files: ["**/internal/demo/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/cli, bankbalance/internal/generate, bankbalance/internal/inspect, bankbalance/internal/kafka, bankbalance/internal/stream]
          deny:
            - { pkg: bankbalance/, desc: the demo is handed its job }
        sources:
          files: ["**/internal/statement/**", "**/internal/generate/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/decode, bankbalance/internal/ledger, bankbalance/internal/mapping, bankbalance/internal/statement]
          deny:
            - { pkg: bankbalance/, desc: a source of transactions knows no Kafka }
        statement-rows:
          files: ["**/internal/statement/{table,words}/*.go"]
          deny:
            - { pkg: bankbalance/, desc: rows and words know nothing of money }
        statement-strict:
          files: ["**/internal/statement/{bank,format,notation,opening,reconcile}/*.go", "!$test"]
          deny:
            - { pkg: bankbalance/internal/statement/detect, desc: only detection guesses }
        producer:
          files: ["**/cmd/producer/*.go", "!$test"]
          list-mode: lax
          allow: [bankbalance/internal/cli, bankbalance/internal/generate, bankbalance/internal/kafka, bankbalance/internal/ledger, bankbalance/internal/statement]
          deny:
            - { pkg: bankbalance/, desc: the producer holds no engine }
        checkers:
          files: ["**/test/**", "**/bench/**", "**/internal/testkit/**"]
          deny:
            - { pkg: bankbalance/internal/ledger, desc: a checker shares no logic with what it checks }
            - { pkg: bankbalance/internal/job, desc: a checker shares no logic with what it checks }
            - { pkg: bankbalance/internal/stream, desc: a checker shares no logic with what it checks }

  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [bankbalance]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
