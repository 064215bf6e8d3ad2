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
    # The tests start engines of their own from Debian's packages. Those need a disk that is no overlay.
    container:
      image: debian:trixie
      options: --privileged --init --cgroupns=host
      volumes: [/var/lib/imgbuild-engine]
    steps:
      - name: Install git and Python
        run: apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates git python3-venv
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/prepare-debian
      - name: Lint and test
        run: .ci/run
      - name: Check every cell of the matrix
        run: .venv/bin/imgbuild check --all
