about: Debian's own hipcc and CPU torch
rocm_torch: false
apt:
  - g++
  - hipcc
  - libopenblas0-pthread  # without it a backward pass takes eight times as long
  - python${python}-dev
  - python${python}-venv
  - python3-torch
apt_newer:
  suites: [sid, experimental]
  at_least: {libamdhip64-dev: 7}  # HIP 6 does not know gfx950
# Debian's testing release moves on.
follows_apt: {rocm: hipcc, torch: python3-torch}
build_apt: [ccache]
# Only torch is taken from Debian's Python packages, so that the lock decides all the others.
script: |
  site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  cd /usr/lib/python3/dist-packages
  ln -s "$PWD"/{torch,torchgen,functorch,torch-*.dist-info} "$site"
components:
  torch:
    requires: [filelock, fsspec, jinja2, networkx, setuptools, sympy, typing-extensions]
    probes: null  # they are for a ROCm build
