#!/bin/sh
# launcher.sh COMPILER ARGS...: the way to every compiler in a build. It stands on PATH as `ccache`.

case "${1##*/}" in
# ccache cannot see the flags that hipcc takes from the environment. hipcc's clang comes back here with them.
hipcc*) exec "$@" ;;
esac

if [ -z "$IMGBUILD_ARCHS" ]; then
  case " $* " in
  *" -x hip "* | *" --offload-arch="*)
    echo "error: this component compiles HIP code. Set its build.compiles to gpu, so that it is given the archs." >&2
    exit 1
    ;;
  esac
fi

# An old ccache would drop these flags in silence, also from a file of arguments.
if [ -n "$IMGBUILD_CCACHE_DROPS_XARCH" ]; then
  for argument; do
    case $argument in
    -Xarch_*) exec "$@" ;;
    @*) if grep -qs -e -Xarch_ "${argument#@}"; then exec "$@"; fi ;;
    esac
  done
fi

# Depend mode trusts -MD, which omits the headers that only the device side includes.
unset CCACHE_DEPEND
CCACHE_NODEPEND=1 exec "$IMGBUILD_CCACHE" "$@"
