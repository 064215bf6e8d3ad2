about: Primus, with Megatron-LM and torchtitan as its submodules
git: https://github.com/AMD-AGI/Primus.git
tree: /workspace/Primus
requirement_files: [requirements.txt]
probes:
  primus-megatron: {module: primus_pretrain, args: [megatron, /workspace/Primus], gpus: 1, timeout: 1800}
  primus-torchtitan:
    module: primus_pretrain
    args: [torchtitan, /workspace/Primus]
    gpus: 1
    timeout: 1800
    downloads: [the tokenizer of Qwen/Qwen3-0.6B]
