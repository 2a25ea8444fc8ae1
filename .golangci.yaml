version: "2"
linters:
  default: none
  enable: [bodyclose, depguard, errcheck, errorlint, govet, ineffassign, revive, staticcheck, unused]
  settings:
    depguard:
      rules:
        shaper-stands-alone:
          files: ["**/shaper/*.go", "!$test"]
          allow: [$gostd]
        only-the-broker-package-speaks-nats:
          files: [$all, "!$test", "!**/queue/internal/broker/**", "!**/loadtest/**"]
          deny:
            - {pkg: github.com/nats-io, desc: go through queue/internal/broker}
        the-keeper-is-pure:
          files: ["**/queue/internal/keeper/*.go", "!$test"]
          deny:
            - {pkg: os, desc: the keeper does no I/O}
            - {pkg: net, desc: the keeper does no I/O}
            - {pkg: sync, desc: one goroutine owns the keeper}
            - {pkg: github.com/weirq/weir/queue/internal/broker, desc: the keeper does no I/O}
        libraries-do-not-import-programs:
          files: ["**/queue/**", "**/jobs/**", "**/shaper/**", "!$test"]
          deny:
            - {pkg: github.com/weirq/weir/internal, desc: "adapters import the core, never the reverse"}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
