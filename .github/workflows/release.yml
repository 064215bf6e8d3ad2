name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: release
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  cells:
    permissions:
      contents: read
      packages: write
    uses: ./.github/workflows/cells.yml
    with:
      channel: release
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
      id-token: write # cosign signs as this workflow
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.tested.outputs.jobs) }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      ID: ${{ matrix.id }}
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
      - uses: sigstore/cosign-installer@v3
      - name: Promote on evidence alone, and sign
        run: |
          imgbuild promote "$IMAGE" --to "$GITHUB_REF_NAME-$ID" --json >"reports/$ID.promote.json"
          rm "reports/$ID.promote.json" # the cell is not done until it is signed
          cosign sign --yes "$IMAGE"
          imgbuild promote "$IMAGE" --to "release-$ID" --json >"reports/$ID.promote.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: run-promote-${{ matrix.id }}
          path: reports
          overwrite: true

  summary:
    needs: promote
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: imgbuild ci summary run >>"$GITHUB_STEP_SUMMARY"

  notes:
    needs: summary
    if: ${{ !cancelled() && needs.summary.result == 'success' }}
    permissions:
      contents: write
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: imgbuild ci summary run >run/notes.md
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file run/notes.md run/imgbuild.lock
