name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Pull requests bring anyone's code, so they get no secret and no runner of yours.
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Lint and test
        run: sudo --preserve-env env "PATH=$PATH" .ci/run # the tests start a second engine
      - name: Check every cell of the matrix
        run: .venv/bin/imgbuild check --all
