# Installs the checkout into .venv, and puts that on PATH. Run from the repository's root.
# shellcheck shell=bash

use_venv() {
  local wanted=$1 stamp=.venv/installed
  if [ "$(cat $stamp 2>/dev/null)" != "$wanted $(cksum <pyproject.toml)" ]; then
    echo "installing imgbuild into .venv" >&2
    [ -x .venv/bin/python ] || python3 -m venv .venv
    .venv/bin/python -m pip install --quiet --quiet uv
    .venv/bin/uv pip install --quiet --compile-bytecode --python .venv --editable "$wanted"
    echo "$wanted $(cksum <pyproject.toml)" >$stamp
  fi
  export PATH="$PWD/.venv/bin:$PATH"
}
