requires: [numpy]
imports: [torch]
probes:
  device-arch: {module: device_arch, args: ["${archs}"], gpus: 1, all_gpus: true}
  matmul: {module: matmul, gpus: 1}
  all-reduce: {module: all_reduce, gpus: 2, all_gpus: true}
