import re
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from imgbuild.audit.path import audit_path
from imgbuild.engine.container import ContainerOptions

# llvm-objdump writes each bundle entry to a file that it names after the input.
OBJDUMP = """objdump=$(ls /usr/lib/llvm-*/bin/llvm-objdump | tail -1)
mkdir /entries && cd /entries && ln -s "$0" input && $objdump --offloading input >/dev/null
find . -name 'input.*gfx*' -printf '%s %f\\n' && rm -r /entries"""


def bytes_by_objdump(container, path):
    done = container.execute(["sh", "-c", OBJDUMP, str(path)])
    assert done.exit_code == 0, done.stderr
    sizes = Counter()
    for size, target in re.findall(r"^(\d+) .*-(gfx.*)$", done.stdout, re.MULTILINE):
        sizes[target] += int(size)
    return sizes


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("plain.so", ["gfx90a", "gfx942:xnack-"]),
        ("packed.so", ["gfx950"]),
        ("static.a", ["gfx90a", "gfx942:xnack-", "gfx950"]),
        *((f"{target}.hsaco", [target]) for target in ("gfx9-4-generic", "gfx1151", "gfx942:sramecc+:xnack-")),
    ],
)
def test_reads_what_hipcc_writes(compiled, name, targets):
    report = audit_path(compiled / name)
    assert sorted(report.binaries[0].targets) == targets
    assert report.checks[0].detail == "no damage in 1 binary file"


def test_agrees_with_objdump_to_the_byte(engine, starter_image, compiled):
    with engine.containers.running(starter_image) as container:
        container.copy_in({"/plain.so": compiled / "plain.so"})
        assert audit_path(compiled / "plain.so").binaries[0].targets == bytes_by_objdump(container, "/plain.so")


@pytest.mark.extended
def test_agrees_with_objdump_on_other_peoples_binaries(engine, starter_image, tmp_path):
    download = ["download", "--no-deps", "--only-binary=:all:", "--python-version=3.12", "cupy-rocm-7-0"]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "files")
    options = ContainerOptions(network="host", volumes=[f"{tmp_path}:{tmp_path}"])
    with engine.containers.running(starter_image, options) as container:
        fetch = "apt-get update && apt-get download librocblas4 && dpkg -x *.deb files && chmod -R a+w files"
        done = container.execute(["sh", "-c", fetch], workdir=str(tmp_path))
        assert done.exit_code == 0, done.stderr

        report = audit_path(tmp_path / "files")
        assert report.checks[0].status == "pass"
        found = {Path(binary.path): binary.targets for binary in report.binaries if not binary.set_folder}
        libraries = [path for path in (tmp_path / "files").rglob("*.so*") if not path.is_symlink()]
        expected = {path: bytes_by_objdump(container, path) for path in libraries if path.suffix != ".hsaco"}
        assert found == {path: sizes for path, sizes in expected.items() if sizes}

    kernels = [binary for binary in report.binaries if binary.set_folder]
    assert kernels
    assert [binary.archs for binary in kernels] == [re.findall(r"gfx\w+", binary.path) for binary in kernels]
    print(f"{len(expected)} libraries, {len(found)} with GPU code, {len(kernels)} kernel files")
