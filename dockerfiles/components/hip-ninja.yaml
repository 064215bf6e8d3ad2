about: an example that calls hipcc by its absolute path from ninja, as torch extensions do
path: ../../examples/hip-ninja
build:
  compiles: gpu
imports: [hip_ninja._total]
probes:
  hip-ninja: {module: self_test, args: [hip_ninja], gpus: 1}
