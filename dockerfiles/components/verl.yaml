git: https://github.com/verl-project/verl.git
submodules: []
version_file: verl/version/version
# From its setup.py. Its extras would bring CUDA builds, and its requirements.txt is for development.
requires: [accelerate, codetiming, dill, hydra-core, numpy, packaging, pandas, peft, pyarrow>=19, pybind11, pylatexenc,
           "ray[default]>=2.41", tensorboard, torchdata, wandb,
           datasets>=4,  # with no floor, the resolver goes back to 1.1 to keep a newer fsspec
           tensordict==0.10.0,  # setup.py allows 0.8, which DataProto.to_tensordict refuses at run time
           "transformers>=5.5.3,!=5.6.0,<5.11"]  # the range that verl 0.9.1 states
overrides:
  numpy:
    version: ">=2,<2.2"
    reason: verl asks for numpy<2, but cupy and opencv need 2, as later verl does; amd-quark 0.11 stops at 2.1.3
imports: [verl]
probes:
  grpo-trainer: {module: verl_grpo, gpus: 1, timeout: 1800}
