# step.sh NAME ARGS...     runs NAME.py of this folder with the site's settings
# step.sh -m MODULE ARGS...
# shellcheck shell=sh disable=SC1091
set -eu
. /steps/site.sh
if [ -s /run/secrets/compile ]; then . /run/secrets/compile; fi

program=$1
shift
[ "$program" = -m ] || program=/steps/$program.py
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore GIT_TERMINAL_PROMPT=0
exec python -B -u "$program" "$@"
