about: frees a process's GPU memory while the other side of an RL step runs
git: https://github.com/fzyzcjy/torch_memory_saver.git
build:
  compiles: host  # it links HIP's runtime, and has no kernels
  env:
    HIP_COMPILE_CXX_AS_HIP: "0"  # it calls hipcc on plain C++, which would otherwise be compiled for gfx906
imports: [torch_memory_saver]
