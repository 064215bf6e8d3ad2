# One stage of a run: a job for each artefact or cell that nothing has failed for.
name: Stage

on:
  workflow_call:
    inputs:
      stage:
        type: string
        required: true
    secrets:
      REGISTRY_PASSWORD:
        required: false
      REMOTE_CCACHE:
        required: false

defaults:
  run:
    shell: bash

jobs:
  list:
    permissions:
      contents: read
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
        env:
          STAGE: ${{ inputs.stage }}
        run: |
          jobs=$(imgbuild ci jobs run "$STAGE")
          echo "jobs=$jobs" >>"$GITHUB_OUTPUT"

  work:
    name: ${{ matrix.id }}
    needs: list
    if: needs.list.outputs.jobs != '[]'
    permissions:
      contents: read
      packages: write
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.list.outputs.jobs) }}
    runs-on: ${{ (inputs.stage == 'smoke' || inputs.stage == 'bisect') && matrix.gpu_runner || vars.BUILD_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: ${{ (inputs.stage == 'shares' || inputs.stage == 'components') && 360 || 180 }}
    # The component's own job makes up for a lost share, and a cell that is bisected has failed already.
    continue-on-error: ${{ inputs.stage == 'shares' || inputs.stage == 'bisect' }}
    env:
      ID: ${{ matrix.id }}
      STACK: ${{ matrix.stack }}
      TOOLCHAIN: ${{ matrix.toolchain }}
      ARCH: ${{ matrix.arch }}
      ARTEFACT: ${{ matrix.artefact }}
      SHARES: ${{ matrix.shares }}
      GPU_RUNNER: ${{ matrix.gpu_runner }}
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          registry: ${{ vars.REGISTRY }}
          user: ${{ vars.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}

      - name: Build the artefact
        if: matrix.artefact
        env:
          IMGBUILD_REMOTE_CCACHE: ${{ secrets.REMOTE_CCACHE }}
        run: >-
          imgbuild build "$STACK" --toolchain "$TOOLCHAIN" --arch "$ARCH" --lock run/imgbuild.lock --locked
          --only "$ARTEFACT" ${SHARES:+--shares "$SHARES"} --require-push --json >"reports/$ID.build.json"

      - name: Assemble and audit the image
        if: inputs.stage == 'images'
        run: >-
          imgbuild build "$STACK" --toolchain "$TOOLCHAIN" --arch "$ARCH" --lock run/imgbuild.lock --locked
          --no-smoke --tag "imgbuild-ci:$ID" --json >"reports/$ID.build.json"
      - name: Push it
        if: inputs.stage == 'images'
        run: >-
          imgbuild push "imgbuild-ci:$ID" --to "$IMAGES"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          --label "org.opencontainers.image.revision=$GITHUB_SHA" --json >"reports/$ID.push.json"

      - name: Pull the image by digest
        if: inputs.stage == 'smoke'
        run: imgbuild pull "$IMAGE" --arch "$ARCH" --json >"reports/$ID.pull.json"
      - name: Smoke-test it
        id: smoke
        if: inputs.stage == 'smoke'
        run: >-
          imgbuild smoke "$IMAGE" ${GPU_RUNNER:+--require-gpu --online} --report-dir "$IMGBUILD_CACHE_DIR/logs/smoke"
          --json >"reports/$ID.smoke.json"
      - name: Keep the results in the registry, good or bad
        if: ${{ !cancelled() && steps.smoke.outcome != 'skipped' }}
        run: >-
          imgbuild push "$IMAGE" --to "$IMAGES" --smoke "$IMGBUILD_CACHE_DIR/logs/smoke/smoke.json"
          --json >"reports/$ID.record.json"

      - name: Find what has broken the cell
        if: inputs.stage == 'bisect'
        env:
          IMGBUILD_REMOTE_CCACHE: ${{ secrets.REMOTE_CCACHE }}
          MINUTES: ${{ vars.BISECT_MINUTES || '90' }}
        run: >-
          timeout --foreground "${MINUTES}m" imgbuild bisect "$IMAGE" run/imgbuild.lock --stack "$STACK"
          --toolchain "$TOOLCHAIN" --arch "$ARCH" ${GPU_RUNNER:+--online} --json >"reports/$ID.bisect.json"

      - name: Leave on a runner that lasts only what the next run can use
        if: ${{ always() && !vars.KEEP_IMAGES }}
        continue-on-error: true
        run: |
          docker image rm "imgbuild-ci:$ID" ${IMAGE:+"$IMAGE"} >/dev/null 2>&1 || true # a job has at most one of them
          imgbuild prune --lock run/imgbuild.lock --older-than 20

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: run-${{ inputs.stage }}-${{ matrix.id }}
          path: reports
          overwrite: true
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: logs-${{ inputs.stage }}-${{ matrix.id }}
          path: ${{ runner.temp }}/imgbuild/logs
          overwrite: true
