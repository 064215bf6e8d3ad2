# Uses every field once, and nothing that imgbuild ships. No host in it exists.
schema: 1
default: mine

toolchains:
  recipe:
    about: a recipe
    archs: [gfx942, gfx950]
    prefix: /opt/python
    apt_repositories:
      vendor:
        url: https://apt.example.invalid/${rocm}
        suite: stable
        components: [main]
        key: https://apt.example.invalid/key
        prefer_origin: vendor
    apt: ["python${python}-venv"]
    apt_newer: {suites: [next], at_least: {runtime: 7}}
    follows_apt: {rocm: compiler}
    conda: [numerics ==1.0 cpu*]
    hosts: ["https://base.example.invalid/"]
    wheel_folder: https://wheels.example.invalid/
    index: https://index.example.invalid/simple
    device_packages: {gfx9*: ["kernels-${arch}"]}
    script: echo toolchain
    files: for-toolchain
    path: [/opt/rocm/bin]
    off_path: [/root/bin]
    env: {ROCM_PATH: /opt/rocm}
    kernel_folders: [/opt/rocm/lib]
    layers: 2
    build_apt: [make]
    ccache: https://files.example.invalid/ccache.tar.xz
    rocm_torch: false
    prebuilt: false
    components:
      held: {imports: [held]}
  tools:
    extends: recipe
    base_by_arch: {gfx942: "example.invalid/base:1", gfx950: "example.invalid/base:1"}
    pins: {rocm: 7.0, python: 3.10, held: held-1.0-py3-none-any.whl}

components:
  kernels:
    about: compiled for the GPU
    distribution: gpu-kernels
    git: https://git.example.invalid/kernels.git
    submodules: [third_party/ck]
    version_file: kernels/version.py
    exclude: [docs/]
    archs: [gfx942, gfx950]
    inputs:
      headers: {git: "https://git.example.invalid/headers.git", ref: v1, exclude: [tests/]}
      tables: {url: "https://files.example.invalid/${arch}.tar", archs: [gfx950]}
    patches:
      - file: patches/fix.patch
      - input: headers/fix.patch
      - cherry_pick: 1234e56
      - {edit: setup.py, find: -O2, replace: -O3, count: 2, optional: true}
    build:
      compiles: gpu
      requires: [ninja]
      leave_out: [cmake]
      apt: [libdrm-dev]
      env: {TARGETS: "${archs}"}
      folder: python
      script: make wheel
      batches: {family: kernel_, size: 8, private: [instance]}
      compile_seconds: {kernel_*: 30}
      generator:
        script: ck/generate.py
        callers: csrc/*.cpp
        dispatch: launch_
        choices:
          all: {types: [bf16, fp16], head_sizes: [64, 128], features: [alibi, dropout]}
          lean: {extends: all, features: []}
        unreachable:
          kernel_nlse_*: [{each: has_lse, has: has_lse = true}]
        census: {version: "1.0", total: 100, always: 4, each: [{count: 6, features: [alibi]}]}
      memory_per_job: 4
      weight: 10
    kernels: {extends: lean, types: [bf16], head_sizes: [128], features: [alibi]}
    requires: [einops]
    requirement_files: [requirements.txt]
    no_deps: true
    leave_out: [unwanted]
    overrides:
      numpy: {version: <3, reason: it works}
    for_versions:
      "<9": {requires: [tabulate], leave_out: [unwanted-once], overrides: {sympy: {version: <2, reason: it worked}}}
    apt: [libnuma1]
    env: {KERNELS: fast}
    launch_env: {KERNELS_CACHE: /tmp/kernels}
    jit: true
    imports: [kernels]
    gpu_imports: [kernels.gpu]
    probes:
      kernels: {module: self_test, args: [kernels], gpus: 1, all_gpus: true, timeout: 60, downloads: [a model], only_with: [local]}
  local:
    path: local
    version: 1.0
    keep: {examples: /opt/local/examples}
    build: {requires: [ready]}
    inputs:
      kernels: {component: kernels}
  archive: {sdist: archive, tree: /opt/archive}
  indexed: {repository: "https://git.example.invalid/indexed.git"}
  ready: {wheel: "https://files.example.invalid/ready-${pin}-py3-none-any.whl"}
  bundled: {toolchain_path: /opt/rocm/share/bundled}

stacks:
  parent:
    toolchains: [tools]
    archs: [gfx950]
    pins: {kernels: 0123456, local: any, archive: 1.10, ready: 2.0, bundled: any, indexed: 1.0}
  mine:
    extends: parent
    about: every field
    cutoff: 2026-01-01
    components:
      kernels: {env: {KERNELS_LOG: quiet}}
    pip: [rich>=13]
    indexes: {private: "https://private.example.invalid/simple"}
    leave_out: [unneeded]
    overrides:
      scipy: {version: any, reason: it works}
    apt: [less]
    env: {TEAM: training}
    launch_env: {DEBUG: "1"}
    dockerfile: last/team.Dockerfile
    probes:
      matmul: {module: matmul}
      own: {script: last/check.sh}
    required_checks: [imports]
    waive: []
