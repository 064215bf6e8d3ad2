# Builds a stack for gfx950 on a machine with nothing set up. Run from the repository's root.
# shellcheck shell=bash source=scripts/lib/venv.sh
. scripts/lib/venv.sh

# try_stack STACK [BUILD ARGUMENTS...]
try_stack() {
  local stack=$1 engine
  shift
  use_venv .
  engine=$(scripts/engine start)
  eval "$engine"
  imgbuild build "$stack" --arch gfx950 "$@"
  # shellcheck disable=SC2016
  echo 'To go on in this shell: eval "$(scripts/engine start)"; . .venv/bin/activate' >&2
}
