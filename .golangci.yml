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
          files: ["$all", "!$test", "!**/internal/testkit/**", "!**/internal/demo/**", "!**/bench/**"]
          deny:
            - { pkg: github.com/twmb/franz-go, desc: "it serves only the demo's broker, tests and bench" }
        testkit:
          files: ["$all", "!$test", "!**/bench/**"]
          deny:
            - { pkg: bankbalance/internal/testkit, desc: it serves only tests and bench }
        ledger:
          files: ["**/internal/ledger/**", "!$test"]
          deny:
            - { pkg: bankbalance/, desc: the ledger stands on nothing else in the project }
            - { pkg: os, desc: the ledger does no I/O }
            - { pkg: net, desc: the ledger does no I/O }
            - { pkg: log, desc: the ledger does no I/O }
        engine:
          files: ["**/internal/kafka/**", "**/internal/store/**", "**/internal/stream/**", "!$test"]
          deny:
            - { pkg: bankbalance/internal/ledger, desc: the engine knows no money }
            - { pkg: bankbalance/internal/job, desc: "jobs stand on the engine, not the reverse" }
            - { pkg: bankbalance/internal/api, desc: "the API stands on the engine, not the reverse" }
        store:
          files: ["**/internal/store/**", "!$test"]
          deny:
            - { pkg: bankbalance/internal/kafka, desc: the store knows no Kafka }
        job:
          files: ["**/internal/job/**", "!$test"]
          deny:
            - { pkg: bankbalance/internal/kafka, desc: a job knows no Kafka client }
            - { pkg: bankbalance/internal/api, desc: a job knows no HTTP }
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
