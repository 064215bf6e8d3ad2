git: https://github.com/verl-project/verl.git
submodules: []
version_file: verl/version/version
# Its rollout servers narrow only CUDA_VISIBLE_DEVICES to their own GPUs. Under a HIP_VISIBLE_DEVICES mask the two then
# differ: Ray and vLLM refuse that, and HIP goes by the wider one.
patches:
  - edit: verl/workers/rollout/vllm_rollout/vllm_async_server.py
    find: "\n        os.environ[get_visible_devices_keyword()] = cuda_visible_devices\n"
    replace: |2

              os.environ[get_visible_devices_keyword()] = cuda_visible_devices
              if "HIP_VISIBLE_DEVICES" in os.environ:
                  os.environ["HIP_VISIBLE_DEVICES"] = cuda_visible_devices
    optional: true
  - edit: verl/workers/rollout/sglang_rollout/async_sglang_server.py
    find: "\n        os.environ[visible_devices_keyword] = cuda_visible_devices\n"
    replace: |2

              os.environ[visible_devices_keyword] = cuda_visible_devices
              if "HIP_VISIBLE_DEVICES" in os.environ:
                  os.environ["HIP_VISIBLE_DEVICES"] = cuda_visible_devices
    optional: true
# Its wheel lacks these, and its manual names them by their paths in the repository.
keep:
  examples: /opt/verl/examples
  verl/trainer/runtime_env.yaml: /opt/verl/verl/trainer/runtime_env.yaml
# From its setup.py. Its extras would bring CUDA builds, and its requirements.txt is for development.
requires: [accelerate, codetiming, dill, hydra-core, numpy, packaging, pandas, peft, pyarrow>=19, pybind11, pylatexenc,
           "ray[default]>=2.41", tensorboard, torchdata, wandb,
           datasets>=4,  # with no floor, the resolver goes back to 1.1 to keep a newer fsspec
           tensordict==0.10.0,  # setup.py allows 0.8, which DataProto.to_tensordict refuses at run time
           transferqueue>=0.1.8]  # its default trainer imports this from 0.9 on
for_versions:
  "<0.10":
    requires: ["transformers>=5.5.3,!=5.6.0,<5.11"]  # the range that verl 0.9.1 states
    overrides:
      numpy:
        version: ">=2,<2.2"
        reason: verl asks for numpy<2, but cupy and opencv need 2, as later verl does; amd-quark 0.11 stops at 2.1.3
  ">=0.10":
    requires: [numpy>=2, transferqueue>=0.1.11, "transformers>=5.5.3,!=5.6.0"]
imports: [verl]
probes:
  grpo-trainer: {module: verl_grpo, gpus: 1, timeout: 1800}
  grpo-trainer-megatron:
    module: verl_grpo
    args: [vllm, --trainer=megatron]
    gpus: 1
    timeout: 1800
    only_with: [megatron-core, mbridge, vllm]
