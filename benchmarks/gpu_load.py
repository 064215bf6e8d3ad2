"""Times the check gpu-load in an image: as its smoke tests run it, and on libraries of ever more kernels.

python benchmarks/gpu_load.py imgbuild/starter:gfx950
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from imgbuild.engine.engine import Engine
from imgbuild.smoke.gpu_load import gpu_load_probe, prepare_gpu_load
from imgbuild.smoke.suite_input import PROBE_FILES, WORK_FOLDER

RUNS = 3
KERNELS_IN_A_FILE = 100
# Each file has the same GPU code. Its host stubs are local, so that the linker keeps every copy.
COMPILE = f"""
cd /tmp
(echo '#include <hip/hip_runtime.h>'
 for n in $(seq {KERNELS_IN_A_FILE}); do
   echo "static __global__ void k$n(int *p) {{ *p = $n; }} void *use$n = (void *)k$n;"
 done) >k.hip
hipcc -O2 -fPIC --offload-arch=gfx950 -c k.hip -o k.o
objcopy --wildcard --localize-symbol='*' k.o
for files in "$@"; do mkdir /k$files; c++ -shared $(yes k.o | head -n $files) -o /k$files/k.so -lamdhip64; done
"""


def seconds(container, *args):
    started = time.monotonic()
    done = container.execute(["python", "-m", "probes.gpu_load", *args], workdir=WORK_FOLDER)
    assert '"status": "pass"' in done.stdout, done.stdout + done.stderr
    return time.monotonic() - started, done.stdout.strip()


def report(container, *args):
    times, answers = zip(*(seconds(container, *args) for _ in range(RUNS)), strict=True)
    print(f"{statistics.median(times):.1f} s: {answers[0]}")


def main():
    engine, image = Engine(), sys.argv[1]
    manifest = engine.containers.read_manifest(image)
    with engine.containers.running(image) as container, tempfile.TemporaryDirectory() as scratch:
        container.copy_in(PROBE_FILES)
        started = time.monotonic()
        prepare_gpu_load(container, "python", Path(scratch))
        print(f"{time.monotonic() - started:.1f} s: building the null GPU")
        report(container, *gpu_load_probe(manifest, manifest.archs).args)
        sizes = ["10", "100", "1000"]
        assert not container.execute(["bash", "-ec", COMPILE, "bash", *sizes]).exit_code
        for files in sizes:
            report(container, "--archs", "gfx950", "--owners", f"/k{files}")


if __name__ == "__main__":
    main()
