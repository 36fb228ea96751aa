version: "2"

run:
  # Lets two people, or an editor and make, lint at the same time.
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gochecknoinits # every call pays for work done at start-up
    - misspell # with no locale, so it accepts British spelling
    - nolintlint
    - unconvert
    - usestdlibvars

  exclusions:
    rules:
      # A writer whose Close matters checks it; for the rest, there is nothing to do about a failure.
      - linters: [errcheck]
        text: 'Error return value of `[^`]*\bClose` is not checked'
      # Start-up time matters only in the binary.
      - linters: [gochecknoinits]
        path: _test\.go

  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll

    exhaustive:
      default-signifies-exhaustive: true
      # Only guard's own sets grow with it.
      ignore-types: '^(syscall|time|os|io/fs|reflect)\.'

    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports run one way: cmd → {settings, report} → inspect → {queue, section} → guard → {keys → {rules → window, state}, output, proc, ping}.
    # Any of those may import pid, secret, text and timespec. Tests may import anything.
    depguard:
      rules:
        cobra:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/tools/**", "!$test"]
          deny:
            - pkg: github.com/spf13
              desc: only cmd and the tools know cobra
        binary:
          list-mode: lax
          files: ["**/cmd/*.go", "!$test"]
          deny:
            - pkg: github.com/spf13/cobra/doc
              desc: it slows every call; internal/tools/manpages writes the man pages
            - pkg: guard/internal/state/filestore
              desc: state/backend opens the stores
            - pkg: guard/internal/state/redisstore
              desc: state/backend opens the stores
            - pkg: guard/internal/state/statetest
              desc: test support stays out of the binary
            - pkg: guard/internal/testkit
              desc: test support stays out of the binary
            - pkg: guard/internal/tools
              desc: tools stay out of the binary
        settings:
          list-mode: lax
          files: ["**/internal/settings/*.go", "!$test"]
          deny: &upwards
            - pkg: guard/
              desc: imports run one way, and only state/backend knows a concrete store
          allow:
            - guard/internal/guard$
            - guard/internal/keys$
            - guard/internal/pid$
            - guard/internal/ping$
            - guard/internal/proc$
            - guard/internal/queue$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/state/backend$
            - guard/internal/text$
            - guard/internal/timespec$
        report:
          list-mode: lax
          files: ["**/internal/report/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/guard$
            - guard/internal/inspect$
            - guard/internal/keys$
            - guard/internal/pid$
            - guard/internal/proc$
            - guard/internal/queue$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/text$
            - guard/internal/timespec$
        inspect:
          list-mode: lax
          files: ["**/internal/inspect/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/keys$
            - guard/internal/output$
            - guard/internal/pid$
            - guard/internal/queue$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/text$
            - guard/internal/timespec$
        queue:
          list-mode: lax
          files: ["**/internal/queue/*.go", "**/internal/queue/*/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/guard$
            - guard/internal/keys$
            - guard/internal/output$
            - guard/internal/pid$
            - guard/internal/proc$
            - guard/internal/queue$
            - guard/internal/queue/runner$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/state/backend$
            - guard/internal/systemd$
            - guard/internal/text$
            - guard/internal/timespec$
        section:
          list-mode: lax
          files: ["**/internal/section/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/guard$
            - guard/internal/keys$
            - guard/internal/pid$
            - guard/internal/proc$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/text$
            - guard/internal/timespec$
        guard:
          list-mode: lax
          files: ["**/internal/guard/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/keys$
            - guard/internal/output$
            - guard/internal/pid$
            - guard/internal/ping$
            - guard/internal/proc$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/text$
            - guard/internal/timespec$
        keys:
          list-mode: lax
          files: ["**/internal/keys/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/pid$
            - guard/internal/rules$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/text$
            - guard/internal/timespec$
        rules:
          list-mode: lax
          files: ["**/internal/rules/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/pid$
            - guard/internal/secret$
            - guard/internal/text$
            - guard/internal/timespec$
            - guard/internal/window$
        backend:
          list-mode: lax
          files: ["**/internal/state/backend/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/pid$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/state/filestore$
            - guard/internal/state/redisstore$
            - guard/internal/systemd$
            - guard/internal/text$
            - guard/internal/timespec$
        stores-and-output:
          list-mode: lax
          files: ["**/internal/state/filestore/*.go", "**/internal/state/redisstore/*.go", "**/internal/state/statetest/*.go", "**/internal/output/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/pid$
            - guard/internal/secret$
            - guard/internal/state$
            - guard/internal/text$
            - guard/internal/timespec$
        foundations:
          list-mode: lax
          files: ["**/internal/proc/*.go", "**/internal/state/*.go", "**/internal/window/*.go", "!$test"]
          deny: *upwards
          allow:
            - guard/internal/pid$
            - guard/internal/secret$
            - guard/internal/text$
            - guard/internal/timespec$
        # Every other package is a leaf, a new one too, until it has a rule above.
        leaves:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/settings/*.go"
            - "!**/internal/report/*.go"
            - "!**/internal/inspect/*.go"
            - "!**/internal/queue/*.go"
            - "!**/internal/queue/*/*.go"
            - "!**/internal/section/*.go"
            - "!**/internal/guard/*.go"
            - "!**/internal/keys/*.go"
            - "!**/internal/rules/*.go"
            - "!**/internal/state/backend/*.go"
            - "!**/internal/state/filestore/*.go"
            - "!**/internal/state/redisstore/*.go"
            - "!**/internal/state/statetest/*.go"
            - "!**/internal/output/*.go"
            - "!**/internal/proc/*.go"
            - "!**/internal/state/*.go"
            - "!**/internal/window/*.go"
            - "!**/internal/testkit/**"
            - "!**/internal/tools/**"
          deny: *upwards

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
