name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian, whose Chromium .ci/install uses. tests/release needs the privileges, for its namespaces.
    container:
      image: golang:1.26-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install the Python tools
        env:
          PIPX_BIN_DIR: /usr/local/bin
        run: |
          git config --global --add safe.directory "$PWD"
          apt-get update -qq
          apt-get install -qq --yes pipx
          pipx install 'moto[server]==5.2.1'
          pipx install 'cfn-lint==1.51.0'
      - run: .ci/run
