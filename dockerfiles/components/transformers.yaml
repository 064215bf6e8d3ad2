imports: [transformers]
probes:
  grpo-reference: {module: grpo_reference}
