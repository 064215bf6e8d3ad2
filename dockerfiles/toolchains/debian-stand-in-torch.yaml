about: Debian's hipcc, and a CPU torch that stands in for a ROCm build when an extension is compiled. Not for training
rocm_torch: false
apt: [g++, hipcc, python3-venv]
apt_newer:
  suites: [sid, experimental]
  at_least: {libamdhip64-dev: 7}  # HIP 6 does not know gfx950
follows_apt: {rocm: hipcc}
build_apt: [ccache]
conda: ["pytorch ==${torch} cpu_generic*", "torchvision ==${torchvision} cpu*"]
files: ../stand-ins/rocm-torch
script: bash /files/install.sh
path: [/opt/rocm/bin]
env: {ROCM_HOME: /opt/rocm}
components:
  torch:
    requires: [filelock, fsspec, jinja2, networkx, setuptools, sympy, typing-extensions]
    probes: null  # they are for a ROCm build
  torchvision:
    requires: [numpy, pillow]
