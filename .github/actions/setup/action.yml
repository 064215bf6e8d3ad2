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
    # Unlike setup-python, uv has a Python for every distribution that a team's own runner may have.
    - uses: astral-sh/setup-uv@v7
      with:
        enable-cache: false
    - id: install
      shell: bash
      env:
        REGISTRY: ${{ inputs.registry || format('ghcr.io/{0}', github.repository) }}
      run: |
        uv venv --quiet --python '>=3.11' "$RUNNER_TEMP/venv"
        uv pip install --quiet --python "$RUNNER_TEMP/venv" .
        echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
        mkdir reports "$RUNNER_TEMP/docker"
        # Runners on one machine would share a login. The copy keeps the machine's plugins, contexts and proxy.
        settings=${DOCKER_CONFIG:-$HOME/.docker}
        [ ! -d "$settings" ] || cp -a "$settings/." "$RUNNER_TEMP/docker"
        # A credential store would keep this job's password for the whole machine.
        [ ! -f "$RUNNER_TEMP/docker/config.json" ] ||
          sed -i -E 's/("credsStore"\s*:\s*)"[^"]*"/\1""/' "$RUNNER_TEMP/docker/config.json"
        echo "host=${REGISTRY%%/*}" >>"$GITHUB_OUTPUT"
        {
          echo "DOCKER_CONFIG=$RUNNER_TEMP/docker"
          echo "IMAGES=${REGISTRY,,}/images"
          echo "IMGBUILD_STORE=${REGISTRY,,}/artefacts"
          echo "IMGBUILD_CACHE_DIR=$RUNNER_TEMP/imgbuild"
        } >>"$GITHUB_ENV"
    # The workflow's own token goes to no registry but GitHub's.
    - if: inputs.password || steps.install.outputs.host == 'ghcr.io'
      uses: docker/login-action@v4
      with:
        registry: ${{ steps.install.outputs.host }}
        username: ${{ inputs.user || github.actor }}
        password: ${{ inputs.password || github.token }}
    - if: inputs.fetch-run == 'true'
      uses: actions/download-artifact@v8
      with:
        pattern: run-*
        merge-multiple: true
        path: run
