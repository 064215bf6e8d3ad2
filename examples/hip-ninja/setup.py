"""Builds as torch's extension builder does: it writes a ninja file that names hipcc by its absolute path."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class NinjaBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        hipcc = shutil.which("hipcc")
        archs = " ".join(f"--offload-arch={arch}" for arch in os.environ["PYTORCH_ROCM_ARCH"].split(";"))
        objects = {source: f"{self.build_temp}/{Path(source).stem}.o" for source in extension.sources}
        lines = [
            "rule compile",
            f"  command = {hipcc} {archs} -O3 -fPIC -I{sysconfig.get_path('include')} -c $in -o $out",
            "rule link",
            f"  command = {hipcc} {archs} -shared $in -o $out",
            *(f"build {output}: compile {source}" for source, output in objects.items()),
            f"build {self.get_ext_fullpath(extension.name)}: link {' '.join(objects.values())}",
        ]
        Path("build.ninja").write_text("\n".join(lines) + "\n")
        subprocess.run(["ninja", "-v", "-j", os.environ.get("MAX_JOBS", "1")], check=True)


setup(
    ext_modules=[Extension("hip_ninja._total", ["src/module.cpp", "src/total.hip"])],
    cmdclass={"build_ext": NinjaBuild},
)
