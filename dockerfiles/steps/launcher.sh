#!/bin/sh
# launcher.sh COMPILER ARGS...: the way to every compiler in a build. It stands on PATH as `ccache`.

case "${1##*/}" in
# ccache cannot see the flags that hipcc takes from the environment. hipcc's clang comes back here with them.
hipcc*) exec "$@" ;;
esac

case " $* " in
*" -x hip "* | *" --offload-arch="*)
  if [ -z "$IMGBUILD_ARCHS" ]; then
    echo "error: this component compiles HIP code. Set its build.compiles to gpu, so that it is given the archs." >&2
    exit 1
  fi
  ;;
esac

# Most calls of a component with batches or shares have no job. There may be thousands, so they are spared Python.
answer_if_idle() {
  for argument; do
    case $flag in -o) object=$argument ;; -MF) dependencies=$argument ;; esac
    flag=$argument
    case $argument in -*) continue ;; /*) ;; *) argument=$PWD/$argument ;; esac
    if [ -f "$IMGBUILD_STATE/idle$argument" ]; then source=$argument; fi
  done
  if [ -n "$source" ] && [ -n "$object" ]; then
    printf '%s\0' "$PWD" "$@" END >>"$IMGBUILD_STATE/idle$source"
    if [ -n "$dependencies" ]; then printf '%s: %s\n' "$object" "$source" >"$dependencies"; fi
    exec cp "$IMGBUILD_STATE/empty.o" "$object"
  fi
}

if [ -n "$IMGBUILD_SCHEDULE" ]; then
  case " $* " in
  *" -c "*)
    flag='' source='' object='' dependencies=''
    answer_if_idle "$@"
    exec "$IMGBUILD_PYTHON" -BES "$IMGBUILD_STEPS/dispatch.py" "$@"
    ;;
  " $1 --version ") # hipcc asks before each compile, and clang is slow to load
    answer=$IMGBUILD_STATE/version/$1
    [ -s "$answer" ] || { mkdir -p "${answer%/*}" && "$@" >"$answer.$$" && mv "$answer.$$" "$answer"; } || exit
    exec cat "$answer"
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

# The files that make up a compiler: its driver, the programs that gcc calls, and the libraries that hold clang.
parts_of() {
  echo "$1"
  for part in cc1 cc1plus as; do command -v "$("$1" -print-prog-name=$part)"; done
  ldd "$1" | awk '/clang|LLVM/ { print $3 }'
}

# ccache would tell compilers apart by size and date, which differ between builders. Each is hashed once instead.
if [ "$IMGBUILD_CCACHE" != env ] && compiler=$(command -v -- "$1"); then
  identity=$IMGBUILD_COMPILERS/$(stat -Lc %d-%i-%s-%.Z "$compiler")
  if [ ! -s "$identity" ]; then
    {
      "$compiler" --version
      parts_of "$compiler" | while read -r part; do sha256sum <"$part"; done
    } </dev/null 2>/dev/null | sha256sum >"$identity.$$"
    mv "$identity.$$" "$identity"
  fi
  read -r digest _ <"$identity"
  export CCACHE_COMPILERCHECK="string:$digest-$IMGBUILD_DEVICE_LIBRARIES"
fi

# Depend mode trusts -MD, which omits the headers that only the device side includes.
unset CCACHE_DEPEND
CCACHE_NODEPEND=1 exec "$IMGBUILD_CCACHE" "$@"
