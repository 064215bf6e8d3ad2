name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly
  cancel-in-progress: false

env:
  # A run that someone starts on another branch must not move the nightly's tags, nor propose its lock.
  CHANNEL: ${{ (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch) && 'nightly' || 'trial' }}

defaults:
  run:
    shell: bash

jobs:
  sources:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          fetch-run: "false"
      - run: imgbuild check --all --online

  # Real verl, Ray and vLLM train on the CPU. It needs no registry and no runner of yours.
  verl-cpu:
    if: ${{ !vars.STACKS }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: scripts/try-verl --report-dir reports
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: verl-cpu
          path: reports
          overwrite: true

  # The tests that take too long for a pull request.
  tests:
    name: tests (${{ matrix.markers }})
    if: ${{ !vars.STACKS }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - markers: slow and not extended
          - markers: stacks
          - markers: extended and not stacks
    runs-on: ubuntu-latest
    timeout-minutes: 300
    env:
      MARKERS: ${{ matrix.markers }}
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
          fetch-depth: 0 # one test runs the first release's own code
      - run: scripts/prepare-debian
      - run: scripts/test -m "$MARKERS"

  cells:
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/cells.yml
    with:
      channel: nightly
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      REMOTE_CCACHE: ${{ secrets.REMOTE_CCACHE }}

  tested:
    needs: cells
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: list
        run: |
          jobs=$(imgbuild ci jobs run promote)
          echo "jobs=$jobs" >>"$GITHUB_OUTPUT"

  promote:
    name: promote ${{ matrix.id }}
    needs: tested
    if: ${{ !cancelled() && needs.tested.result == 'success' && needs.tested.outputs.jobs != '[]' }}
    permissions:
      contents: read
      packages: write
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.tested.outputs.jobs) }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      ID: ${{ matrix.id }}
      IMAGE: ${{ matrix.image }}
      NO_GPU: ${{ !matrix.gpu_runner && 'the nightly has no runner with this GPU' || '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          registry: ${{ vars.REGISTRY }}
          user: ${{ vars.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - run: imgbuild promote "$IMAGE" --to "$CHANNEL-$ID" ${NO_GPU:+--override "$NO_GPU"} --json >"reports/$ID.promote.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: run-promote-${{ matrix.id }}
          path: reports
          overwrite: true

  bisect:
    needs: cells
    if: ${{ !cancelled() }}
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: bisect
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      REMOTE_CCACHE: ${{ secrets.REMOTE_CCACHE }}

  summary:
    needs: [promote, bisect]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: imgbuild ci summary run >>"$GITHUB_STEP_SUMMARY"

  propose:
    needs: summary
    if: ${{ !cancelled() && needs.summary.result == 'success' }}
    permissions:
      contents: write
      pull-requests: write
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup
      - run: imgbuild ci summary run >run/summary.md
      - if: env.CHANNEL == 'nightly'
        run: .github/propose-lock run/imgbuild.lock run/summary.md
