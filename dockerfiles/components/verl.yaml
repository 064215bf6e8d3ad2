git: https://github.com/verl-project/verl.git
submodules: []
version_file: verl/version/version
# From its setup.py. Its extras would bring CUDA builds, and its requirements.txt is for development.
requires: [accelerate, codetiming, datasets, dill, hydra-core, numpy, packaging, pandas, peft, pyarrow>=19, pybind11,
           pylatexenc, "ray[default]>=2.41", tensorboard, "tensordict>=0.8,<=0.10,!=0.9.0", torchdata, transformers, wandb]
overrides:
  numpy: {version: ">=2,<2.5", reason: "verl asks for numpy<2, but cupy and vLLM's opencv need 2, and later verl moved to it"}
imports: [verl]
probes:
  grpo-trainer: {module: verl_grpo, gpus: 1, timeout: 1800}
