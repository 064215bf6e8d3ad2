imports: [transformers]
probes:
  grpo-reference: {module: grpo_reference, all_gpus: true}  # it trains on a GPU if there is one
