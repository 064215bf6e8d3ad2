#!/bin/sh
# Compiles a sound library, and one with each fault, into /out.
set -eu
mkdir /out
cd /out

# Without HIP's headers a file compiles in a fraction of a second.
cat >/tmp/kernels.hip <<'END'
#define KERNEL __attribute__((global)) void
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" void abort();
extern "C" int pause();
KERNEL NAME(int *out) { *out = 1; }
#if defined UNDEFINED
extern __attribute__((device, visibility("default"))) int nowhere;
KERNEL reads_nowhere(int *out) { *out = nowhere; }
#elif defined HIDDEN && !defined __gfx950__
KERNEL HIDDEN(int *out) { *out = 2; }
#elif defined AT_START && !defined __HIP_DEVICE_COMPILE__
__attribute__((constructor)) static void start() { AT_START(); }
#endif
END

object() {
  name=$1
  shift
  hipcc -nogpuinc -nogpulib -O2 -fPIC -DNAME="$name" "$@" -c /tmp/kernels.hip -o "/tmp/$name.o"
}
library() {
  object "$@"
  c++ -shared "/tmp/$1.o" -o "$1.so" -lamdhip64
}

library sound --offload-arch=gfx942 --offload-arch=gfx950 --offload-arch=gfx90a --offload-arch=gfx1151
library compressed --offload-arch=gfx950 --offload-compress
library generic --offload-arch=gfx9-4-generic -mcode-object-version=6
library other_arch --offload-arch=gfx942
library xnack --offload-arch=gfx950:xnack+
library hidden --offload-arch=gfx950 -DHIDDEN=guarded
library tagged --offload-arch=gfx950 -DHIDDEN=only_on_gfx9_t
library aborts --offload-arch=gfx950 -DAT_START=abort
library hangs --offload-arch=gfx950 -DAT_START=pause
library future --offload-arch=gfx950
hipcc -nogpuinc -nogpulib -O2 -fPIC -shared -DNAME=undefined -DUNDEFINED --offload-arch=gfx950 -fgpu-rdc --hip-link \
  -Xoffload-linker --unresolved-symbols=ignore-all /tmp/kernels.hip -o undefined.so
c++ -shared /tmp/compressed.o /tmp/other_arch.o -o mixed.so -lamdhip64

# The byte after the ELF header's OS is the version of the code object.
python - <<'END'
from pathlib import Path

library = Path("future.so")
content = bytearray(library.read_bytes())
content[content.index(b"\x7fELF\x02\x01\x01\x40") + 8] = 99
library.write_bytes(content)
END
