version: "2"

run:
  build-tags: [integration]
  timeout: 15m

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    # Imports point down the layers of docs/architecture.md.
    depguard:
      rules:
        product:
          files: ["**/cmd/**", "**/internal/**", "**/pkg/**", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/test, desc: rigs are for tests}
        providers:
          files: ["**/pkg/providers/*/*.go", "!**/pkg/providers/kit/*.go", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/internal, desc: "our providers are made from the kit, as anybody else's is"}
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/pkg, desc: base is the lowest layer}
            - {pkg: github.com/scaler/scaler/internal/broker, desc: base is the lowest layer}
            - {pkg: github.com/scaler/scaler/internal/config, desc: base is the lowest layer}
            - {pkg: github.com/scaler/scaler/internal/core, desc: base is the lowest layer}
            - {pkg: github.com/scaler/scaler/internal/front, desc: base is the lowest layer}
            - {pkg: github.com/scaler/scaler/internal/runtime, desc: base is the lowest layer}
            - {pkg: github.com/scaler/scaler/internal/status, desc: base is the lowest layer}
        core:
          files: ["**/internal/core/**", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - encoding/json
            - errors
            - fmt
            - maps
            - math
            - slices
            - strconv
            - strings
            - time
            - github.com/robfig/cron/v3
            - github.com/scaler/scaler/internal/base
            - github.com/scaler/scaler/internal/core
            - github.com/scaler/scaler/pkg/events
            - github.com/scaler/scaler/pkg/providers$
        broker:
          files: ["**/internal/broker/**", "**/internal/status/**", "**/internal/history/**", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/internal/config, desc: front ends build on this}
            - {pkg: github.com/scaler/scaler/internal/core, desc: front ends build on this}
            - {pkg: github.com/scaler/scaler/internal/front, desc: front ends build on this}
            - {pkg: github.com/scaler/scaler/internal/runtime, desc: front ends build on this}
        config:
          files: ["**/internal/config/**", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/internal/broker, desc: configuration only makes settings}
            - {pkg: github.com/scaler/scaler/internal/front, desc: configuration only makes settings}
            - {pkg: github.com/scaler/scaler/internal/runtime, desc: configuration only makes settings}
        runtime:
          files: ["**/internal/runtime/**", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/internal/front, desc: workers need no front end}
            - {pkg: github.com/scaler/scaler/pkg/client, desc: workers need no front end}
        front:
          files: ["**/internal/front/**", "**/pkg/client/**", "**/cmd/scaler-publisher/**", "!$test"]
          deny:
            - {pkg: github.com/scaler/scaler/internal/config, desc: front ends read the public status}
            - {pkg: github.com/scaler/scaler/internal/core, desc: front ends read the public status}
            - {pkg: github.com/scaler/scaler/internal/runtime, desc: front ends read the public status}
    misspell:
      # No locale: "cancelled" is a reason on the wire.
      mode: default
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
