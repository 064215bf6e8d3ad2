# What the first release's recipes were, in the fields that a lock depends on. A lock that it made builds with these.
# Each entry is a JSON merge patch to a shipped file: mappings merge, null removes, and a list replaces.
matrix.yaml:
  toolchains:
    rocm7.0.2-torch2.10: {components: {triton: {leave_out: null}}}
  stacks:
    verl: {pins: {mbridge: 0.15.1}}
    verl-bridge: {pip: null}
    vime: {toolchains: [rocm7.0.2, rocm7.0.2-torch2.10]}
    miles: {cutoff: null}
    primus: {cutoff: null}
    nanochat: {cutoff: null}

components/verl.yaml:
  requires: [accelerate, codetiming, datasets>=4, dill, hydra-core, numpy, packaging, pandas, peft, pyarrow>=19,
             pybind11, pylatexenc, "ray[default]>=2.41", tensorboard, tensordict==0.10.0, torchdata,
             "transformers>=5.5.3,!=5.6.0,<5.11", wandb]
  for_versions: null
  overrides:
    numpy: {version: ">=2,<2.2", reason: "verl asks for numpy<2, but cupy and opencv need 2"}

components/vllm.yaml:
  requires: [amd-quark>=0.11, fastapi<0.137]
  for_versions: null
  leave_out: [tilelang]
  overrides:
    xgrammar: {version: 0.1.32, reason: verl's own ROCm image runs on this version}

stacks/miles.yaml:
  pip: [flash-linear-attention==0.4.2, "nvidia-modelopt[torch]>=0.37"]
  overrides:
    numpy: {version: "<2", reason: miles's Megatron needs numpy 1}

stacks/verl-rocm7.14.yaml:
  components: {sglang: {version: null}}

toolchains/on-ubuntu.yaml:
  ccache: https://github.com/ccache/ccache/releases/download/v4.11.3/ccache-4.11.3-linux-x86_64.tar.xz
