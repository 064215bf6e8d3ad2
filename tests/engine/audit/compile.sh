#!/bin/sh
# Compiles the real binaries that the audit tests read, into /out.
set -eu
mkdir /out
cd /out

cat >kernel.hip <<'END'
#include <hip/hip_runtime.h>
__global__ void twice(float *x) { x[threadIdx.x] *= 2; }
const char *mentioned = "hipv4-amdgcn-amd-amdhsa--gfx1100";
END
hipcc -fPIC -c kernel.hip -o plain.o --offload-arch=gfx942:xnack- --offload-arch=gfx90a &
plain=$!
hipcc -fPIC -c kernel.hip -o packed.o --offload-arch=gfx950 --offload-compress
wait "$plain"
hipcc -shared plain.o -o plain.so
hipcc -shared packed.o -o packed.so
ar rc static.a plain.o packed.o

# Empty kernels compile at once, and carry each arch's own ELF flags.
echo '__attribute__((global)) void nothing() {}' >empty.hip
for target in gfx9-4-generic gfx1151 gfx942:sramecc+:xnack-; do
  hipcc --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=6 \
    -c empty.hip -o "$target.hsaco" --offload-arch="$target"
done

shared() {
  name=$1 source=$2
  shift 2
  echo "$source" | c++ -x c - -x none -shared -fPIC -o "$name" "$@"
}
# A stand-in for a library of torch's. As in AMD's wheels, no file bears its soname.
shared libc10.so 'int stream(void) { return 0; }' -Wl,-soname,libc10.so.9
shared libhelper.so 'int helper(void) { return 0; }'
shared sound.so 'int stream(), helper(), Py_IsInitialized(); int f() { return stream() + helper() + Py_IsInitialized(); }' ./libc10.so
shared no_symbol.so 'int renamed_stream(); int f() { return renamed_stream(); }'
shared libgone.so 'int gone(void) { return 0; }' -Wl,-soname,libgone.so.1
shared no_library.so 'int gone(); int f() { return gone(); }' ./libgone.so
echo 'GLIBCXX_3.4.99 { global: future; };' >future.map
shared libfuture.so 'int future(void) { return 0; }' -Wl,-soname,libstdc++.so.6,--version-script=future.map
shared no_version.so 'int future(); int f() { return future(); }' ./libfuture.so
