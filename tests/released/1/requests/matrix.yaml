# Asks for things that the first release locked in another way than later ones do.
schema: 1
toolchains:
  small: {pins: {base: "debian:forky", rocm: 7.0.2, python: 3.14}, rocm_torch: false}
components:
  core: {path: core, requirement_files: [requirements.txt]}
  plugin:
    git: https://git.example.invalid/plugin.git
    patches: [{cherry_pick: pr/7}, {cherry_pick: ABCDEF12}]
    build: {requires: [core, numbers]}
  numbers: {}
  ready: {wheel: "https://files.example.invalid/${archs}/ready-1.0-py3-none-any.whl"}
stacks:
  parent:
    toolchains: [small]
    archs: [gfx950]
    overrides: {six: {version: 1.17.0, reason: a conflict}}
    leave_out: [idna]
  mine:
    extends: parent
    pins: {core: any, plugin: 0123ABC, numbers: 1.0, ready: 1.0}
    pip: ["core[audio]", "plugin[video]", six==1.15.0, idna]
