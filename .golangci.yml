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
  enable: [bodyclose, copyloopvar, errorlint, gocritic, lll, misspell, modernize, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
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
