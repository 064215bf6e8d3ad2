schema: 1
toolchains:
  small:
    pins: {base: "debian:forky", rocm: 7.0.2, python: 3.14}
    rocm_torch: false
    apt: [python3.14-venv, gcc, libc6-dev]
    build_apt: [ccache]
    script: mkdir -p /opt/rocm/.info && echo 7.0.2 >/opt/rocm/.info/version
components:
  rollout:
    git: http://127.0.0.1:35003/rollout.git
    patches:
      - file: fix.patch
      - {edit: rollout.py, find: old, replace: new}
    imports: [rollout]
    probes:
      rollout: {module: self_test, args: [rollout], gpus: 1}
  ready:
    wheel: http://127.0.0.1:35003/files/ready-${pin}-py3-none-any.whl
stacks:
  mine:
    toolchains: [small]
    archs: [gfx950]
    pins:
      rollout: pr/123
      ready: 2.0
    pip: [team-rewards>=2]
    indexes:
      team-rewards: http://127.0.0.1:35003/simple
    env: {TEAM: training}
    launch_env: {NCCL_DEBUG: WARN, HSA_NO_SCRATCH_RECLAIM: null}
    required_checks: [imports]
