# What `imgbuild audit` knows about ROCm software. Paths and names are shell patterns, in which * also matches /.

# In an image, a missing arch fails for these and for what imgbuild compiled. For the rest it is a warning.
# `kernels` are the per-arch files without which `library` loads but cannot compute.
core:
  torch: {library: "*/libtorch_hip.so*", kernels: ["*/torch/.kpack/*"], kernels_optional: true}
  rocBLAS: {library: "*/librocblas.so*", kernels: ["*/rocblas/*library/*", "*/.kpack/blas_lib_*"]}
  hipBLASLt: {library: "*/libhipblaslt.so*", kernels: ["*/hipblaslt/*library/*"]}
  RCCL: {library: "*/librccl.so*", kernels: ["*/.kpack/rccl*"], kernels_optional: true}

# Targets whose code runs on more than one arch.
generic_targets:
  gfx9-generic: [gfx900, gfx902, gfx904, gfx906, gfx909, gfx90c]
  gfx9-4-generic: [gfx942, gfx950]
  gfx10-1-generic: ["gfx101?"]
  gfx10-3-generic: ["gfx103?"]
  gfx11-generic: ["gfx110?", "gfx115?"]
  gfx12-generic: ["gfx120?"]
  gfx12-5-generic: ["gfx125?"]
  amdgcnspirv: ["*"]

# Code that requires one of these does not load on a GPU in its default mode.
unusual_features: [xnack+, sramecc-]

# Beside imgbuild's own, the loader is asked about a package that holds GPU code or links one of these.
watched_links: ["libc10*", "libtorch*", "libamdhip64*"]

cuda_wheels:
  - "nvidia-*-cu1[0-9]"
  - "nvidia-cuda-*"
  - "cupy-cuda*"
  - cuda-toolkit
  # From CUDA 13 on, these have no suffix.
  - nvidia-cublas
  - nvidia-cufft
  - nvidia-cufile
  - nvidia-curand
  - nvidia-cusolver
  - nvidia-cusparse
  - nvidia-nvjitlink
  - nvidia-nvtx
  - nvidia-nvvm

# Each list is one package under several names. They overwrite one another, and torch names the one it was built with.
rivals:
  - [triton, amd-triton, triton-rocm, pytorch-triton, pytorch-triton-rocm]

# These find no GPU without amdsmi.
need_amdsmi: [vllm]

# Each tool, and the programs that count as it: on PATH, or at a full path.
tools:
  hipcc: [hipcc, /opt/rocm/bin/hipcc, "${ROCM_PATH}/bin/hipcc", "${ROCM_HOME}/bin/hipcc"]
  a C++ compiler: [c++, g++, clang++, "${CXX}"]
  a C compiler: [cc, gcc, clang, "${CC}"]
# Needed by a component that the manifest marks `jit`, unless it is listed below. All of them need Python's headers.
jit_tools: [hipcc, a C++ compiler]
# Packages known to compile at run time, in anyone's image.
compile_at_run_time:
  amd-aiter: [hipcc, a C++ compiler]
  deepspeed: [hipcc, a C++ compiler]
  triton: [a C compiler]
  amd-triton: [a C compiler]
  triton-rocm: [a C compiler]
  pytorch-triton-rocm: [a C compiler]
# These work without, but for a few features, so they only warn.
compile_optionally: [deepspeed]

# The likely cause of a library that is not found. The first pattern that matches counts.
missing_libraries:
  - names: ["libcuda*", "libcublas*", "libcudnn*", "libnccl*", "libnv*", "libc10_cuda*", "libtorch_cuda*"]
    why: it was built for CUDA; install a ROCm build of it
  - names: ["libc10*", "libtorch*"]
    why: it was built against another torch, or this torch is not a ROCm build
  - names: ["libamd*", "libhip*", "libhsa*", "libroc*", "librccl*", "libMIOpen*", "libaotriton*"]
    why: it was built for another release of ROCm, or that part of ROCm is not installed or not on the loader's path
  - names: ["*"]
    why: a system package is missing; add the one that has this file under `apt`

# A build audits its image once without the components, before it compiles them. A check is left for the finished image
# if the stack builds one of these packages, which could still change its result.
settled_by:
  amdsmi-fit: [amdsmi, "rocm*"]
  compilers: ["rocm*"]
  gpu-code: &rocm [torch, "rocm*", "amd-torch-device-*"]
  hip-runtime: *rocm
  integrity: *rocm
  torch-build: [torch]

# The first rule that matches a variable counts. `value` is a regular expression, by default any value that is not
# empty. With `absent_program`, a rule matches only if the value starts with a program that the image lacks.
variables:
  - names: [HSA_OVERRIDE_GFX_VERSION, "HSA_OVERRIDE_GFX_VERSION_*"]
    status: fail
    why: it makes every GPU load another arch's code, which ends in GPU faults
  - names: [GPU_ARCHS]
    value: '\w[;, ]+\w'
    status: fail
    why: aiter takes the last arch of a list for the GPU's own; unset it, or use native
  - names: &launchers ["CMAKE_*_COMPILER_LAUNCHER", HIP_CLANG_LAUNCHER]
    absent_program: true
    status: fail
    why: it names a program that the image lacks, so compiling at run time fails
  - names: *launchers
    status: warn
    why: a compiler launcher is left over from the build
  - names: [CC, CXX, HIP_CLANG_PATH]
    value: ccache
    status: warn
    why: a compiler cache is left over from the build
  - names: [HIPCC_COMPILE_FLAGS_APPEND]
    value: offload-arch|amdgpu-target
    status: warn
    why: it fixes the archs of all that compiles at run time, unseen by compiler caches
  - names: [HIP_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES, CUDA_VISIBLE_DEVICES, GPU_DEVICE_ORDINAL]
    value: ""
    status: warn
    why: a GPU mask belongs to one run, and in an image it hides GPUs on every host
  - names: [HIP_LAUNCH_BLOCKING, CUDA_LAUNCH_BLOCKING, AMD_SERIALIZE_KERNEL, AMD_SERIALIZE_COPY]
    value: "[1-9]"
    status: warn
    why: it makes the host wait for each GPU operation
  - names: [HF_TOKEN, HUGGING_FACE_HUB_TOKEN, WANDB_API_KEY, GITHUB_TOKEN, GH_TOKEN, AWS_SECRET_ACCESS_KEY]
    status: fail
    why: anyone who has the image can read this credential
  - names: ["*"]
    value: '://[^/@\s:]*:[^/@\s]+@'
    status: fail
    why: anyone who has the image can read the password in this URL
  - names: [HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, http_proxy, https_proxy, all_proxy]
    status: warn
    why: the builder's proxy may be out of reach where the image runs
