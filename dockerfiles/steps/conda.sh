# conda.sh PREFIX SPEC...: installs packages from conda-forge. The installer and its downloads stay out of the layer.
# shellcheck shell=sh disable=SC1091
set -eu
. /steps/site.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work"
"$work/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check py-rattler==0.30.0
RATTLER_CACHE_DIR=$work/cache XDG_CACHE_HOME=$work "$work/bin/python" -B /steps/conda.py "$@"
