# Builds, pushes and tests every cell. A stage starts whatever became of the one before, for the cells that are left.
name: Cells

on:
  workflow_call:
    inputs:
      channel:
        description: nightly follows branches; release takes the lock as it is.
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
  plan:
    permissions:
      contents: read
      packages: write # only an attempt to push tells a repository that is new from one that is closed
    runs-on: ${{ vars.BUILD_RUNNER || 'ubuntu-latest' }} # locking a prebuilt base pulls it
    timeout-minutes: 120
    env:
      CHANNEL: ${{ inputs.channel }}
      FOLLOW: ${{ inputs.channel == 'nightly' && 'yes' || '' }}
      STACKS: ${{ vars.STACKS || (!vars.BUILD_RUNNER && 'starter') || '' }}
      GPU_RUNNERS: ${{ vars.GPU_RUNNERS }}
      SHARES: ${{ vars.SHARES || '8' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          registry: ${{ vars.REGISTRY }}
          user: ${{ vars.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
          fetch-run: "false"
      - run: >-
          imgbuild ci plan run --images "$IMAGES" --channel "$CHANNEL" ${FOLLOW:+--follow}
          --stacks "$STACKS" --gpu-runners "$GPU_RUNNERS" --shares "$SHARES"
      - uses: actions/upload-artifact@v7
        with:
          name: run-plan
          path: run
          overwrite: true

  toolchains:
    needs: [plan]
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: toolchains
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}

  tools:
    needs: [plan, toolchains]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: tools
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}

  shares:
    needs: [plan, tools]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: shares
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      REMOTE_CCACHE: ${{ secrets.REMOTE_CCACHE }}

  components:
    needs: [plan, shares]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: components
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      REMOTE_CCACHE: ${{ secrets.REMOTE_CCACHE }}

  images:
    needs: [plan, components]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: images
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}

  smoke:
    needs: [plan, images]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/stage.yml
    with:
      stage: smoke
    secrets:
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
