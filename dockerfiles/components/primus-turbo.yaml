git: https://github.com/AMD-AGI/Primus-Turbo.git
archs: [gfx942, gfx950]
build:
  compiles: gpu
  weight: 60
  memory_per_job: 4
  requires: [ninja, setuptools-scm, wheel]
  env:
    SETUPTOOLS_SCM_PRETEND_VERSION: ${version}
no_deps: true  # it pins a triton, and the toolchain's must stay
requires: [flydsl, scipy]
gpu_imports: [primus_turbo.pytorch]
