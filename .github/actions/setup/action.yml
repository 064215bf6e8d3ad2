name: Set up imgbuild
description: >-
  Installs imgbuild from the checkout and logs in to the registry. Fetches what earlier jobs have left into run/, and
  makes reports/ for what this one leaves.

inputs:
  registry:
    description: HOST/PATH, under which the artefacts and the images lie. By default the repository's own packages.
  user:
    description: The registry's user.
  password:
    description: The registry's password.
  fetch-run:
    description: Whether earlier jobs have left a plan and reports.
    default: "true"

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    - id: install
      shell: bash
      env:
        REGISTRY: ${{ inputs.registry || format('ghcr.io/{0}', github.repository) }}
      run: |
        pip install --quiet .
        mkdir reports
        echo "host=${REGISTRY%%/*}" >>"$GITHUB_OUTPUT"
        {
          echo "IMAGES=${REGISTRY,,}/images"
          echo "IMGBUILD_STORE=${REGISTRY,,}/artefacts"
          echo "IMGBUILD_CACHE_DIR=$RUNNER_TEMP/imgbuild"
        } >>"$GITHUB_ENV"
    # The workflow's own token goes to no registry but GitHub's.
    - if: inputs.password || steps.install.outputs.host == 'ghcr.io'
      uses: docker/login-action@v3
      with:
        registry: ${{ steps.install.outputs.host }}
        username: ${{ inputs.user || github.actor }}
        password: ${{ inputs.password || github.token }}
    - if: inputs.fetch-run == 'true'
      uses: actions/download-artifact@v5
      with:
        pattern: run-*
        merge-multiple: true
        path: run
