name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: python dev.py test
      - name: Build the bundle and use it
        if: ${{ !cancelled() && matrix.python == '3.13' }}
        run: |
          python dev.py python packaging/build.py dist
          python dev.py python packaging/try_bundle.py dist/*.mcpb

  # Debian 12 ships Python 3.11.2, whose `re` has faults that later versions lack.
  debian:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --init # Tests wait for killed processes to be reaped.
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates git python3-venv
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: bash .ci/debian-python "$RUNNER_TEMP"

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: python dev.py lint
      - run: python dev.py python .ci/check_wheels.py
      - run: bash .ci/wheel "$RUNNER_TEMP"

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: docker build --tag rlm .
      - name: Load in one container, and run code in the next
        run: |
          rlm() { docker run --rm --network none -v rlm:/store -v "$PWD:/data:ro" rlm "$@"; }
          rlm load licence LICENSE
          rlm exec 'assert "MIT" in context' licence
