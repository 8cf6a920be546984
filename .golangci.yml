version: "2"

run:
  build-tags: [full]
  allow-serial-runners: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/opence-serverless/master]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, lll, misspell, modernize, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A struct tag can't be split.
      - linters: [lll]
        source: '`(\w+:"([^"\\]|\\.)*" )*help:"'
      # Nor need a string that is alone on its line.
      - linters: [lll]
        source: '^\s*("([^"\\]|\\.)*"|`[^`]*`)[,)}+ ]*$'
  settings:
    lll:
      line-length: 130
      tab-width: 4
    misspell:
      ignore-rules: [cancelled]
    # No package imports a later layer: see docs/architecture.md. Each rule
    # lists what its layer may not import. Tests may import anything.
    depguard:
      rules:
        layer-1:
          files: ["${base-path}/shared/protocol/**", "${base-path}/shared/plural/**", "${base-path}/shared/store/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/config
            - pkg: github.com/opence-serverless/master/shared/routes
            - pkg: github.com/opence-serverless/master/shared/stamp
            - pkg: github.com/opence-serverless/master/shared/audit
            - pkg: github.com/opence-serverless/master/shared/audit/outbox
            - pkg: github.com/opence-serverless/master/shared/ops/health
            - pkg: github.com/opence-serverless/master/shared/ops/ratelimit
            - pkg: github.com/opence-serverless/master/shared/ops/metrics
            - pkg: github.com/opence-serverless/master/shared/protocol/client
            - pkg: github.com/opence-serverless/master/shared/registry
            - pkg: github.com/opence-serverless/master/shared/servers
            - pkg: github.com/opence-serverless/master/shared/registry/peers
            - pkg: github.com/opence-serverless/master/shared/players
            - pkg: github.com/opence-serverless/master/shared/netlist
            - pkg: github.com/opence-serverless/master/shared/web/sessions
            - pkg: github.com/opence-serverless/master/shared/web/pagetext
            - pkg: github.com/opence-serverless/master/shared/backup
            - pkg: github.com/opence-serverless/master/shared/protocol/gamesim
            - pkg: github.com/opence-serverless/master/shared/master
            - pkg: github.com/opence-serverless/master/shared/web/api
            - pkg: github.com/opence-serverless/master/shared/web/html
            - pkg: github.com/opence-serverless/master/shared/discord
            - pkg: github.com/opence-serverless/master/shared/master/open
            - pkg: github.com/opence-serverless/master/shared/config/ssm
            - pkg: github.com/opence-serverless/master/shared/web/lambda
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-2:
          files: ["${base-path}/shared/config/**", "${base-path}/shared/routes/**", "${base-path}/shared/stamp/**", "${base-path}/shared/audit/**", "${base-path}/shared/audit/outbox/**", "${base-path}/shared/ops/health/**", "${base-path}/shared/ops/ratelimit/**", "${base-path}/shared/ops/metrics/**", "${base-path}/shared/protocol/client/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/registry
            - pkg: github.com/opence-serverless/master/shared/servers
            - pkg: github.com/opence-serverless/master/shared/registry/peers
            - pkg: github.com/opence-serverless/master/shared/players
            - pkg: github.com/opence-serverless/master/shared/netlist
            - pkg: github.com/opence-serverless/master/shared/web/sessions
            - pkg: github.com/opence-serverless/master/shared/web/pagetext
            - pkg: github.com/opence-serverless/master/shared/backup
            - pkg: github.com/opence-serverless/master/shared/protocol/gamesim
            - pkg: github.com/opence-serverless/master/shared/master
            - pkg: github.com/opence-serverless/master/shared/web/api
            - pkg: github.com/opence-serverless/master/shared/web/html
            - pkg: github.com/opence-serverless/master/shared/discord
            - pkg: github.com/opence-serverless/master/shared/master/open
            - pkg: github.com/opence-serverless/master/shared/config/ssm
            - pkg: github.com/opence-serverless/master/shared/web/lambda
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-3:
          files: ["${base-path}/shared/registry/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/servers
            - pkg: github.com/opence-serverless/master/shared/registry/peers
            - pkg: github.com/opence-serverless/master/shared/players
            - pkg: github.com/opence-serverless/master/shared/netlist
            - pkg: github.com/opence-serverless/master/shared/web/sessions
            - pkg: github.com/opence-serverless/master/shared/web/pagetext
            - pkg: github.com/opence-serverless/master/shared/backup
            - pkg: github.com/opence-serverless/master/shared/protocol/gamesim
            - pkg: github.com/opence-serverless/master/shared/master
            - pkg: github.com/opence-serverless/master/shared/web/api
            - pkg: github.com/opence-serverless/master/shared/web/html
            - pkg: github.com/opence-serverless/master/shared/discord
            - pkg: github.com/opence-serverless/master/shared/master/open
            - pkg: github.com/opence-serverless/master/shared/config/ssm
            - pkg: github.com/opence-serverless/master/shared/web/lambda
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-4:
          files: ["${base-path}/shared/servers/**", "${base-path}/shared/registry/peers/**", "${base-path}/shared/players/**", "${base-path}/shared/netlist/**", "${base-path}/shared/web/sessions/**", "${base-path}/shared/web/pagetext/**", "${base-path}/shared/backup/**", "${base-path}/shared/protocol/gamesim/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/master
            - pkg: github.com/opence-serverless/master/shared/web/api
            - pkg: github.com/opence-serverless/master/shared/web/html
            - pkg: github.com/opence-serverless/master/shared/discord
            - pkg: github.com/opence-serverless/master/shared/master/open
            - pkg: github.com/opence-serverless/master/shared/config/ssm
            - pkg: github.com/opence-serverless/master/shared/web/lambda
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-5:
          files: ["${base-path}/shared/master/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/web/api
            - pkg: github.com/opence-serverless/master/shared/web/html
            - pkg: github.com/opence-serverless/master/shared/discord
            - pkg: github.com/opence-serverless/master/shared/master/open
            - pkg: github.com/opence-serverless/master/shared/config/ssm
            - pkg: github.com/opence-serverless/master/shared/web/lambda
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-6:
          files: ["${base-path}/shared/web/api/**", "${base-path}/shared/web/html/**", "${base-path}/shared/discord/**", "${base-path}/shared/master/open/**", "${base-path}/shared/config/ssm/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/web/lambda
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-7:
          files: ["${base-path}/shared/web/lambda/**", "${base-path}/shared/mastertest/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
            - pkg: github.com/opence-serverless/master/cli
        layer-8:
          files: ["${base-path}/functions/**", "${base-path}/prober/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/cli
        functions-stand-apart:
          files: ["${base-path}/functions/*/*.go", "${base-path}/prober/*.go", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/functions
            - pkg: github.com/opence-serverless/master/prober
        no-sqlite-on-lambda:
          files: ["${base-path}/functions/**", "${base-path}/shared/web/lambda/**", "!$test"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/master/open
            - pkg: github.com/opence-serverless/master/shared/store/sqlite
        test-helpers-only-in-tests:
          files: ["$all", "!$test", "!${base-path}/tests/**", "!${base-path}/shared/**test/*.go"]
          deny:
            - pkg: github.com/opence-serverless/master/shared/mastertest
            - pkg: github.com/opence-serverless/master/shared/discord/discordtest
            - pkg: github.com/opence-serverless/master/shared/players/oauthtest
            - pkg: github.com/opence-serverless/master/shared/netlist/netlisttest
            - pkg: github.com/opence-serverless/master/shared/config/ssm/ssmtest
            - pkg: github.com/opence-serverless/master/shared/store/storetest
            - pkg: github.com/opence-serverless/master/shared/store/dynamo/dynamotest
