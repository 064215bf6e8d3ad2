# What `imgbuild explain` knows. A line belongs to the first signature that matches it, so narrow ones come first.
#
#   kind        the family of the fault; scripts and the build's retries depend on these names
#   patterns    lower-case regular expressions, searched in each lower-cased line. Put every `|` inside a group. A
#               pattern is tried only where all its literal texts occur, so give it one that is rare
#   symptom     true for what usually follows from another fault; it is listed after the causes
#   cleared_by  a later line that matches shows that the run recovered, and withdraws the finding
#   about       the pins and packages whose versions bear on it, for `explain --image`
#
# Where a library's source holds a message, the pattern follows the source. HIP's tools may say cuda for hip.

# A training step was finished, so what came before did not stop the run.
progress: &trained
  - 'step:\d+ - '  # verl
  - '\| consumed samples: '  # Megatron
  - 'step: +\d+ +loss:'  # torchtitan
  - 'step \d+(: \{|/\d+ \(| \| loss)'  # vime and miles, nanochat, torchtune
  - "\\{'loss': "  # transformers

# Lines that quote a message, or survive it, and so report no fault. Prefixes of BuildKit, CI and Ray are off by now.
ignore:
  - '^(\++ |\$ |# |// |>>> |\d+ +\| )'
  - '^(> )?(\[[^\]]*\d+/\d+\] |step \d+/\d+ ?: )?run '
  - '^(raise|assert|print|except|if|elif|return|echo|grep|logger\.\w+|warnings\.warn)[ (]'
  - '^f?"[^"]*"[,)]*$'
  - '^(ign:\d|passed |xfail |skipped )'
  - '::\S+.* (passed|xfail|skipped)\b'
  - '(retrying in \d|will retry|ignored error|, retrying \(?\d|so ignoring the error|falling back to)'
  - '(ignore import error|engine is not available: |failed to import triton kernels|can cause fd limit errors)'
  - '^search for `'

signatures:
  # Files that a run writes

  - kind: miopen-cache
    cause: MIOpen cannot use its database or lock files. Jobs share them over a network file system, or they are read-only.
    fix: Give each host a writable local MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR, and delete the damaged files.
    about: [rocm]
    cleared_by: *trained
    patterns:
      - 'internal error while accessing sqlite database'
      - 'sqlite prepare error'
      - 'timeout while waiting for database'
      - 'miopen.*(unable to open database file|cannot open database file|database is locked|disk i/o error)'
      - 'error creating file <.*> for locking'
      - 'file system operation error in lockfile'
      - '(filesystem|permission denied|read-only file system).*(\.(config|cache)/miopen|miopen-lockfiles|\.ufdb|\.ukdb)'

  - kind: jit-cache
    cause: Several processes share a cache of compiled kernels, and one found a file missing or half written.
    fix: Give each host a local TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR, and clear the old ones.
    cleared_by: *trained
    patterns:
      - '(filenotfounderror|stale file handle|directory not empty).*(\.triton/cache|triton_cache|torchinductor_|torch_compile_cache)'

  - kind: read-only
    cause: The path is read-only. Under Apptainer or enroot, so is all that lies in the image and was not bound.
    fix: Bind a writable folder there, or point the program at one.
    cleared_by: *trained
    patterns:
      - '\[errno 30\] read-only file system'
      - '(cannot|could not|failed to|unable to) .*: read-only file system'

  # The host's resources

  - kind: shared-memory
    cause: The container's shared memory is too small. Docker gives it 64 MB unless told otherwise.
    fix: Start it with `imgbuild run`, or raise --shm-size.
    patterns:
      - '/dev/shm.*no space left'
      - 'no space left.*/dev/shm'
      - 'unable to write to file </torch_'
      - '(insufficient|out of|not enough) shared memory(?!, required)'
      - 'unable to allocate shared memory'
      - 'error while (creating|attaching to) shared memory'
      - 'failed to extend /dev/shm'
      - 'because /dev/shm has only'
      - 'exceeds /dev/shm size'
      - 'is killed by signal: bus error'

  - kind: disk
    cause: A disk is full.
    fix: Free space where the engine keeps its data (`docker system df`, `imgbuild prune`) and in the temporary folder.
    patterns:
      - 'no space left on device'
      - 'disk quota exceeded'
      - 'have enough free space in'
      - 'not enough free disk space'
      - 'outofdiskerror'

  - kind: shared-memory
    symptom: true
    cause: A process touched mapped memory that is not there, most often because /dev/shm is full.
    fix: Start the container with `imgbuild run`, or raise --shm-size.
    patterns:
      - 'bus error: nonexistent physical address'
      - 'fatal python error: bus error'
      - 'signal 7 \(sigbus\) received'

  - kind: gpu-memory
    cause: Sleep mode left most GPU memory in use. ROCm keeps the pages while their address range stays reserved.
    fix: Move to a vLLM that releases the range, or turn sleep mode off and lower gpu_memory_utilization.
    patterns:
      - 'sleep mode freed \d\.\d+ gib memory, ([5-9]\d|\d{3})\.\d+ gib memory is still in use'

  - kind: gpu-memory
    cause: A GPU ran out of memory.
    fix: Lower the batch size, the sequence length or gpu_memory_utilization, and look for other jobs on the GPU.
    patterns:
      - '(hip|cuda)( error:)? out of memory'
      - 'hiperroroutofmemory'
      - 'hsa_status_error_out_of_resources'
      - 'no available memory for the cache blocks'
      - 'free memory on device.*is less\s+than desired'
      - '(hip|cuda) failure:? ''?out of memory'
      - 'cu_mem_create has cuda_error_out_of_memory'
      - '(\[hip error\]\(|messsage: )out of memory'
      - 'blas_status_alloc_failed'
      - 'failed to (cuda|hip) calloc'

  - kind: gpu-memory
    cause: The rollout engine's share of GPU memory is too small for its KV cache, or another process uses that GPU.
    fix: Raise gpu_memory_utilization or --mem-fraction-static, shorten the model's length, and clear the GPU.
    patterns:
      - 'larger than the available kv cache memory'
      - 'tokens that can be stored in kv cache'
      - 'error in memory profiling'
      - 'please try to increase --mem-fraction-static'
      - 'error: the memory capacity is unbalanced'

  - kind: limits
    cause: The job reached a limit on threads, processes or open files. Ray starts a worker, with its threads, for each core.
    fix: Raise ulimit -u and -n and the container's pids limit, or give Ray fewer CPUs and set OMP_NUM_THREADS.
    patterns:
      - '(pthread_create|thread creation) failed'
      - "can't start new thread"
      - '(system_error|what\(\):|fork).*resource temporarily unavailable'
      - 'too many open files'
      - 'received 0 items of ancdata'

  - kind: limits
    cause: A socket's path is longer than Linux allows, because the temporary folder's is long.
    fix: Point RAY_TMPDIR and TMPDIR at a short path.
    patterns:
      - 'af_unix path (length cannot exceed|too long)'
      - 'ipc path .* is longer than 107'

  - kind: memlock
    cause: A limit on locked memory, or another ulimit, is too low and could not be raised.
    fix: Pass --ulimit memlock=-1, as `imgbuild run` does. For a rootless engine, raise the user's own hard limit first.
    patterns:
      - 'ibv_(reg_mr|create_cq|create_qp).*cannot allocate memory'
      - 'rlimit_memlock is \d+ bytes'
      - 'error setting rlimit'

  - kind: memory
    cause: The host ran out of memory, and a compiler or another process was killed.
    fix: Run fewer jobs at once (--max-jobs for a build), or give the engine more memory.
    patterns:
      - 'killed signal terminated program'
      - 'unable to execute command: killed'
      - 'internal compiler error: killed'
      - 'terminated with signal 9'
      - 'command failed due to signal 9'
      - 'signal: (killed|9, sigkill)'
      - 'virtual memory exhausted'
      - 'out of memory allocating \d+'
      - 'llvm error: out of memory'
      - 'out of memory: kill'
      - 'cannot allocate memory(?! in static tls)'
      - "defaultcpuallocator: (can't|not enough)"
      - 'memoryerror(?<!\wmemoryerror)(:|\s*$)'
      - 'std::bad_alloc(''|\s*$)'
      - 'oom[-_]kill event'
      - '(reason: +oomkilled|oomkilled"?[:=] ?true)'
      - 'due to the node running low on memory'

  - kind: memory
    symptom: true
    cause: A process was killed with SIGKILL, most often because the host ran out of memory.
    fix: Run fewer jobs at once (--max-jobs for a build), or give the engine more memory. `dmesg` confirms the cause.
    patterns:
      - 'exit (code|status):? 137\b'
      - 'non-zero code: 137\b'
      - '\] error 137\b'
      - 'killed(?<![a-z] killed)(?<![\w-]killed)(\s*$|  +\S)'
      - 'died with <signals\.sigkill'
      - 'signal 9 \(sigkill\) received'

  # GPUs

  - kind: gpu-override
    cause: HSA_OVERRIDE_GFX_VERSION makes the GPU pose as another arch, or holds a value that ROCm rejects.
    fix: Unset it, and build the image for the GPU's own arch.
    patterns:
      - 'hsa_override_gfx_version.*\binvalid'
      - '(invalid|failed to parse).*hsa_override_gfx_version'

  - kind: arch
    cause: The build asked the local GPU for its arch, and an image build sees no GPU.
    fix: Name the archs in the variable that this build reads, such as PYTORCH_ROCM_ARCH or GPU_ARCHS.
    patterns:
      - 'offload-arch failed with return code'
      - 'cannot determine amdgcn architecture'
      - 'no amd gpu detected in the system'
      - 'get gpu arch from rocminfo failed'
    # Many builds probe for a GPU and get on without one.
    cleared_by: &built
      - 'successfully built'
      - 'created wheel for'

  - kind: arch
    cause: A component or its compiler does not support an arch that was asked for.
    fix: Drop that arch from --arch, or move to a pin or a ROCm that supports it.
    patterns:
      - 'one of gpu archs of.*is invalid or not supported'
      - '(invalid|unsupported) (target id|hip gpu architecture|offload arch\w*)\W+gfx'
      - "unknown target cpu 'gfx"
      - 'none of the detected rocm architectures'

  - kind: arch
    cause: rocBLAS or hipBLASLt finds no kernel files for this GPU's arch. It has none, or is loaded from a folder without them.
    fix: "`imgbuild audit IMAGE --arch ARCH` says which. Check LD_LIBRARY_PATH and ROCBLAS_TENSILE_LIBPATH, and do not set HSA_OVERRIDE_GFX_VERSION."
    about: [rocm]
    patterns:
      - 'cannot read.*tensilelibrary'
      - 'could not load.*tensilelibrary'

  - kind: arch
    cause: A library holds no code for this GPU's arch.
    fix: "`imgbuild doctor` names the arch and `imgbuild audit IMAGE --arch ARCH` the library. Rebuild for that arch, and do not set HSA_OVERRIDE_GFX_VERSION."
    patterns:
      - 'invalid device function'
      - 'hiperror(nobinaryforgpu|invaliddevicefunction|invalidimage)'
      - 'no kernel image is available'
      - 'device kernel image is invalid'
      - 'unable to find code object for all current devices'
      - 'no compatible code objects found'
      - 'hsa_status_error_invalid_isa'
      - 'cannot find co in the bundle'
      - '(invalid kernel file|shared object initialization failed|named symbol not found)'
      - 'cannot find symbol with name'
      - 'hip_global\.cpp.*module not initialized'
      - 'blas_status_arch_mismatch'
    about: [rocm, torch]

  - kind: device
    cause: The process may not open the GPU's device files.
    fix: Add the numeric group of /dev/kfd and /dev/dri/renderD* to the user or the container, as `imgbuild run` does.
    patterns:
      - '/dev/(kfd|dri).*(permission denied|operation not permitted)'
      - '(permission denied|operation not permitted).*/dev/(kfd|dri)'
      - 'is not member of "(render|video)" group'

  - kind: device
    cause: The GPU's device files are missing. The container was not given them, or the amdgpu driver is not loaded.
    fix: Check the host with `imgbuild doctor`, and start the container with `imgbuild run`.
    patterns:
      - '/dev/(kfd|dri).*no such file or directory'
      - 'rock module is not loaded'
      - 'amdgpu not found in modules'
    cleared_by: *built

  - kind: gpu-mask
    cause: >-
      HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES differ, which Ray and vLLM refuse. verl narrows only the second for
      each rollout engine, so any mask on its container leads here, unless imgbuild's edit to verl is in the image.
    fix: >-
      Set neither, and choose GPUs by their render nodes, as `imgbuild run --gpus` does under Docker and Podman for a
      list in rising order. Under Apptainer, use every GPU that the job can open, or build the image again.
    patterns:
      - 'inconsist[ae]nt values found.*visible_devices'
      - 'please use the same hip_visible_devices or'
      - 'inconsistent gpu visibility env vars'

  - kind: gpu-mask
    cause: The variables that choose GPUs conflict. Slurm sets ROCR_VISIBLE_DEVICES, which Ray refuses.
    fix: Start the container with `imgbuild run`, which gives it the GPUs that these variables choose, and unsets them.
    patterns:
      - 'please use hip_visible_devices instead of rocr_visible_devices'
      - "please don't set rocr_visible_devices"
      - 'hip_visible_devices contains more devices than'
      - 'conflicting visibility of agent'

  - kind: gpu-mask
    cause: A process asked for a GPU that its mask hides, or two ranks took the same one. Ray narrows each worker's mask.
    fix: Start no more ranks than there are visible GPUs, and number them from zero. Under Ray, try RAY_EXPERIMENTAL_NOSET_HIP_VISIBLE_DEVICES=1.
    patterns:
      - 'invalid device ordinal'
      - 'error: invalid device id'
      - 'duplicate gpu detected'

  - kind: gpu-mask
    symptom: true
    cause: The process sees no GPU. A mask hides them all, or the container was not given the devices.
    fix: Start it with `imgbuild run`, and set no mask inside. Under Ray, check that the worker was given a GPU.
    patterns:
      - 'no hip gpus are available'
      - 'no rocm-capable device is detected'
      - 'hiperrornodevice'
      - 'could not initialize tensile host: no devices found'
      - 'error: 0 active drivers'
      - 'only supported with gpus, no gpus found'

  - kind: gpu-count
    cause: The job asks for more GPUs or CPUs than the cluster has free, or than Ray has detected.
    fix: Compare the request, such as trainer.n_gpus_per_node and nnodes, with `ray status`.
    cleared_by: *trained
    patterns:
      - 'is less than total desired gpus'
      - 'is larger than the number of available gpus'
      - 'cannot provide a placement group'
      - 'attempting to start raylet with'
      - 'no available node types can fulfill resource request'
      - 'current node has no gpu available'
      - 'cannot be satisfied in this ray cluster'

  - kind: platform
    cause: The library found no ROCm platform. amdsmi is missing, does not fit this ROCm, or sees no GPU.
    fix: Install the amdsmi of the image's own ROCm, and remove pynvml. `imgbuild audit IMAGE` checks amdsmi.
    about: [amdsmi, rocm, vllm]
    patterns:
      - 'failed to infer device type'
      - 'vllm is running on unspecifiedplatform'
      - 'device string must not be empty'
      - 'error: no accelerator .* is available'
      - "name 'amdsmi' is not defined"
      - 'amdsmi\w*exception: '
      - 'libamd_smi\.so\S* undefined symbol'
      - 'error: nvml shared library not found'
    cleared_by: *trained

  - kind: platform
    cause: ROCm SMI's lock in /dev/shm is held, by a process that died or by ranks that started together.
    fix: With no job running, delete /dev/shm/rocm_smi*. Give each container a /dev/shm of its own.
    patterns:
      - 'failed to initialize rsmi device mutex'

  - kind: fork
    cause: A process was forked after its parent had started to use the GPU.
    fix: Start workers with spawn (VLLM_WORKER_MULTIPROC_METHOD=spawn), or do not touch the GPU before the fork.
    patterns:
      - 'cannot re-initialize (cuda|hip) in forked subprocess'

  - kind: driver
    cause: The host's amdgpu driver is too old for the ROCm in the image.
    fix: Update the driver, or choose a toolchain with an older ROCm.
    patterns:
      - 'failed getting available memory: invalid argument'
      - 'hiperrorinsufficientdriver'
      - 'driver version is insufficient for (hip|rocm|runtime)'

  - kind: driver
    cause: RCCL refuses this pairing of GPU firmware and HIP runtime.
    fix: Set HSA_NO_SCRATCH_RECLAIM=1 in the container (`imgbuild run -e`).
    patterns:
      - 'hsa_no_scratch_reclaim=1 must be set'

  - kind: driver
    cause: The network card's library in the image does not match the host's kernel module.
    fix: Install the version that matches the host, or mount the host's library over it.
    patterns:
      - 'does not support the kernel abi'

  - kind: driver
    cause: HIP refuses a kernel that needs PCIe atomics, which this GPU's slot or its passthrough to a VM lacks.
    fix: Give each GPU a path with PCIe atomics. `dmesg` on the host names the GPU.
    patterns:
      - 'the operation cannot be performed in the present state'
      - 'pcie atomics not enabled'

  - kind: gpu-ipc
    cause: >-
      Processes cannot share GPU memory. It comes from expandable segments or a memory saver, ROCm's mode of IPC does not
      fit the host's driver, the container forbids it, or the handle is opened on another GPU.
    fix: >-
      Take expandable_segments out of the allocator's settings, or turn custom all-reduce off. Then try the other value
      of HSA_ENABLE_IPC_MODE_LEGACY, and --ipc=host.
    about: [rocm]
    patterns:
      - '(hip|cuda)ipc(get|open)memhandle.*(failed|invalid)'
      - 'p2p\.cc:\d+ nccl warn (cuda|hip) failure'
      - '(hip|cuda) (failure|error)\W+invalid device pointer'
      - 'peer access is not supported between'
      - 'pidfd_getfd: operation not permitted'

  - kind: graph-capture
    cause: A call that cannot be captured ran while a HIP graph was being captured.
    fix: Turn graphs off (enforce_eager, --disable-cuda-graph), or move to a ROCm and libraries that allow that call.
    about: [rocm, torch]
    patterns:
      - 'operation not permitted (when stream is capturing|on an event last recorded in a capturing)'
      - 'due to a previous error during capture'
      - 'capturing stream has unjoined work'
      - 'hiperror(streamcapture|capturedevent)'
      - 'captures_underway\.empty\(\) internal assert failed'

  - kind: gpu-hardware
    cause: The GPU hung or reported a memory error, and the driver reset it.
    fix: Read `dmesg` on the host. If it happens on one GPU only, take that one out; if on all, suspect the last kernel or the driver.
    about: [rocm]
    patterns:
      - 'hw exception by gpu node'
      - 'uncorrectable ecc error'
      - 'the launch timed out and was terminated'
      - 'amdgpu: gpu reset begin'

  - kind: gpu-assert
    symptom: true
    cause: An assertion failed in a kernel. An index or a label is out of range, an earlier kernel gave wrong values, or it is a stub on this arch.
    fix: Check token ids and labels against the vocabulary, and try without custom all-reduce. AMD_SERIALIZE_KERNEL=3 shows which call is at fault.
    patterns:
      - 'device-side assert triggered'
      - 'hsa_status_error_exception'
      - 'device-side assertion `'

  - kind: gpu-launch
    cause: A kernel was launched with sizes or arguments that HIP refuses, such as a grid or block that is too large.
    fix: Try smaller tensors, or fewer warps, which are 64 wide here. Otherwise it is a bug of the library that launched it.
    patterns:
      - '(hip error|cuda error|failed to launch kernel): invalid configuration argument'
      - 'too many resources requested for launch'
      - 'hipmodulelaunchkernel.*invalid argument'
      - 'triton error \[hip\]: +code: (1|9),'
      - 'hsa_status_error_invalid_packet_format'
    cleared_by: *trained

  - kind: gpu-fault
    symptom: true
    cause: A kernel faulted on the GPU. Most often that is a bug of the kernel for these sizes, and sometimes code meant for another arch.
    fix: Unset HSA_OVERRIDE_GFX_VERSION if it is set. Otherwise AMD_SERIALIZE_KERNEL=3 shows which call is at fault.
    patterns:
      - 'memory access fault by gpu'
      - 'an illegal memory access was encountered'
      - 'hsa_status_error_(illegal_instruction|memory_aperture_violation|memory_fault)'
      - '(hip|cuda) error: unspecified launch failure'
      - 'l2_protection_fault_status'

  # Kernels

  - kind: kernel-resources
    cause: A Triton kernel needs more of the GPU's on-chip memory or threads than it has. This is not /dev/shm.
    fix: Lower the kernel's num_stages, block sizes or num_warps, or use a release that has settings for this GPU.
    about: [triton]
    cleared_by: *trained
    patterns:
      - 'outofresources\W+out of resource'
      - '(error|outofmemoryerror)\W+out of resource: \w'
      - 'no valid triton configs'

  - kind: attention-backend
    cause: TransformerEngine has no attention back end left for these inputs. Each is turned off, missing or unfit.
    fix: NVTE_DEBUG=1 NVTE_DEBUG_LEVEL=2 says why. Check the chosen back end (--attention-backend, NVTE_FLASH_ATTN, NVTE_FUSED_ATTN).
    about: [transformer-engine, flash-attn]
    patterns:
      - 'no dot product attention (backend is|support for the provided inputs)'

  - kind: attention-backend
    cause: The chosen attention back end is missing, or does not cover this model's head size, type or mask on this GPU.
    fix: Choose another back end, such as Triton's or SDPA, and check that the type is bf16 or fp16.
    about: [flash-attn, aiter, vllm, sglang]
    patterns:
      - 'no valid attention backend found'
      - 'selected backend \S+ is not valid for this configuration'
      - 'only supports head dimension'
      - 'flashattention only support'
      - 'accelerated sdpa only supports'
      - 'are supported for deterministic inference'
      - 'invalid argument for (fmha|batch_prefill)'
      - 'error: unsupported (head size|gqa ratio|block size)'
      - 'error: head size \d+ is not supported'
      - 'has been toggled on, but it cannot be used'
      - 'no available kernel\. +aborting execution'

  - kind: no-kernel
    cause: The library asks for one of NVIDIA's compute capabilities, and so refuses an AMD GPU, even one that has the feature.
    fix: Move to a version whose check knows ROCm, or turn the feature off.
    cleared_by: *trained
    patterns:
      - 'error\W.* only supported on sm_?\d'
      - 'flashinfer requires gpus with sm'

  - kind: precision
    cause: The number format or quantisation needs another GPU, or is not there for ROCm.
    fix: Use bf16, or a format that this arch has, and turn off the feature that asks for the other. FP4 needs gfx950.
    patterns:
      - 'error\W.*quantization is (currently )?not supported'
      - 'quantization method \S+ is not supported for the current gpu'
      - 'type fp8\w+ not supported in this architecture'
      - 'required for (mx|nv)?fp[48] execution'
      - 'error: unknown quantization method'
      - 'error: unsupported (fp8|fp4|mxfp)'
      - 'error\W.*(mxfp8 support is not enabled|fp8 block scaled gemm not yet supported)'
      - 'error\W.*(float8|fp8|fp4)\w* .*(is only supported|not supported|unsupported)'
      - 'error\W.*(not implemented for|unsupported \w+:?) .?(float8|float4)'
      - '_scaled_mm is only supported on'

  - kind: no-kernel
    cause: aiter or Composable Kernel has no kernel for this shape, type or arch.
    fix: Turn that aiter path off (VLLM_ROCM_USE_AITER, SGLANG_USE_AITER), or change the shape, as with another tensor-parallel size.
    about: [aiter]
    patterns:
      - 'does not support this gemm problem'
      - 'this gemm is not supported'
      - 'cannot get heuristic kernel'
      - 'no kernel support \w+ for this gpu arch'
      - 'not find kernel '
      - 'error: nhead=\d+ not supported'
      - 'unsupported kernel config for moe'
      - 'fail to call hipmoduleload'
      - 'failed to find a kernel that can implement'
      - 'moe backend supports the deployment configuration'

  - kind: no-kernel
    cause: The feature has no implementation for ROCm or for this arch, or the library has chosen one for another GPU.
    fix: Turn it off or choose another back end, or move to a version that has it.
    cleared_by: *trained
    patterns:
      - '(assertion|value|runtime|notimplemented)error\W.* not (yet |currently )?(supported|implemented|available) (on|for|in|with) (rocm|amd|hip|gfx)'
      - 'primusturbo not support'
      - 'error\W(?! sleep mode).* only (supported|available|implemented) (on|for|with) (cuda|nvidia|hopper|blackwell)'
      - 'requires gfx\d\w+.*(got|found|running on) gfx'
      - 'could not find cuda installation'
      - "could not run '\\S+' with arguments from the '(cuda|hip)' backend"

  - kind: overflow
    cause: A tensor, a cache or a launch grid is too large for a kernel that counts in 32 bits.
    fix: Lower the batch size, the sequence length or the KV cache's size, or move to a version that counts in 64 bits.
    cleared_by: *trained
    patterns:
      - 'must fit into 32-bit index math'
      - 'expected canuse32bitindexmath'
      - 'with more than int_max elements'
      - 'overflow: exceeds? int32'
      - 'overflowerror: (signed integer is (greater|less) than|python int too large to convert to c int)'
      - 'converted to type int(32_t)? without overflow'

  - kind: dtype
    cause: One operation got tensors of two number types. A part of the model was cast or loaded differently from the rest.
    fix: Load the whole model in one type, and check the settings for mixed precision.
    cleared_by: *trained
    patterns:
      - 'error: .* (to|must) have the same dtype'
      - 'requires the source and destination dtypes match'
      - 'expects uniform gradient dtype'

  - kind: placement
    cause: A tensor is not in the memory of the operation's GPU. It is on the CPU, offloaded, or on another GPU.
    fix: Check what is offloaded, and that each rank sets its own device before it makes tensors.
    patterns:
      - 'expected all tensors to be on the same device'
      - 'cannot be accessed from triton'
      - 'to a storage on different device'

  - kind: no-kernel
    symptom: true
    cause: An operator is not registered. Its extension did not load, or this build for ROCm leaves it out.
    fix: Look above for a failed import of the extension. Otherwise move the package's pin, or turn that feature off.
    about: [vllm, sgl-kernel, aiter]
    cleared_by: *trained
    patterns:
      - "attributeerror: '_opnamespace' .*has no attribute"

  - kind: blas
    cause: hipBLASLt or rocBLAS has no working algorithm for this matrix product, with its types, shape, fused bias and workspace.
    fix: Try it unfused (--no-gradient-accumulation-fusion), with TORCH_BLAS_PREFER_HIPBLASLT=0, or on a newer ROCm.
    about: [rocm, torch, transformer-engine]
    cleared_by: *trained
    patterns:
      - 'unable to find any suitable algorithms'
      - 'hipblaslt error: '
      - '(hip|cu)blas_status_(invalid|not_|internal|execution|unknown|mapping)'
      - 'rocblas_status_\w+ when calling'
      - 'error: attempting to use hipblaslt on an? unsupported architecture'

  - kind: miopen
    cause: MIOpen refuses a tensor's size. It is empty, or so large that a 32-bit count overflows.
    fix: Lower the batch size or the sequence length, or move to a newer ROCm.
    about: [rocm]
    patterns:
      - 'miopen error.*lengths? must be (>|greater than) 0'

  # Compiles at run time

  - kind: jit-tools
    cause: The image lacks Python's headers, which Triton and every other compile of an extension need.
    fix: Add the package python3-dev of the image's Python, under `apt`. `imgbuild audit IMAGE` checks this.
    about: [python]
    patterns:
      - 'python\.h(: no such file|'' file not found)'

  - kind: jit-tools
    cause: A kernel that is compiled at run time includes a header that the image lacks, of C++ or of a ROCm library.
    fix: Install the package that has that header, such as libstdc++-dev or rocrand-dev.
    about: [rocm]
    patterns:
      - '(comgr-|\[buildhip\]|hiprtc).*fatal error: .* file not found'

  - kind: jit-tools
    cause: A compile at run time cannot find its compiler, linker, ninja or HIP runtime.
    fix: Install it, or name it in CC, ROCM_HOME, TRITON_HIP_LLD_PATH or TRITON_LIBHIP_PATH. `imgbuild audit IMAGE` checks the compilers.
    about: [triton, rocm]
    patterns:
      - 'failed to find c(\+\+)? compiler'
      - 'no working c\+\+ compiler found'
      - 'cannot find a working triton installation'
      - 'ninja is required to load c'
      - 'rocm_home environment variable is not set'
      - 'cannot (locate|open) libamdhip64'
      - 'rocm linker \S+ not found'
      - 'could not find hipconfig in path'
      - "filenotfounderror: .*: '\\S*(hipcc|hipconfig|ninja|rocminfo)'"
      - 'hipcc: (command )?not found'

  - kind: jit-tools
    cause: A compile does not find ROCm's headers or libraries. They are not installed, or not in /opt/rocm, as with ROCm from wheels.
    fix: Install ROCm's development packages, and set ROCM_PATH and ROCM_HOME to them (`rocm-sdk path --root`).
    about: [rocm]
    patterns:
      - 'rocm version file not found'
      - 'cannot find -lamdhip64'
      - 'unable to find library -lamdhip64'
      - "fatal error: '?(hip|hipblas|hipblaslt|hipsparse|hipsolver|hipcub|rocblas|rocprim|rocrand|thrust)/\\S+ (no such file|file not found)"
      - 'cannot find rocm device library'
      - 'bitcode module not found at'

  - kind: compile
    cause: The source uses a header or a name that only CUDA has.
    fix: Move to a version that has been ported to HIP, or turn off the feature that compiles it.
    patterns:
      - "fatal error: '?(cuda|cublas|cudnn|curand|cutlass|cooperative_groups)\\S* (no such file|file not found)"
      - "error: (use of undeclared identifier|unknown type name) '(cuda|__nv_)"

  - kind: jit
    cause: aiter's compile at run time failed, because this aiter does not fit this torch.
    fix: Pin an aiter and a torch that were released together.
    about: [aiter, torch]
    patterns:
      - '-->\w+error: .*\btorch'

  - kind: jit
    cause: aiter is installed, but a module that it compiles at run time did not load. Its build failed, or lies in another folder.
    fix: Look above for a failed build. Make sure that AITER_JIT_DIR is writable and the same for all of it, and clear that folder.
    about: [aiter]
    cleared_by: ['import \[module_', *trained]
    patterns:
      - "no module named '(aiter\\.jit\\.)?module_"
      - "no module named 'aiter\\.jit\\.\\w"

  - kind: jit
    cause: Triton's compiler failed on a kernel. That is a bug of this Triton on this arch, or the kernel is written for another Triton.
    fix: Use the Triton that the kernel's package was released with, or turn that kernel off.
    about: [triton]
    cleared_by: *trained
    patterns:
      - 'passmanager::run failed'
      - 'while processing an mlir pass pipeline'
      - 'triton\.compiler\.errors\.\w+'
      - 'compilationerror: at \d+:\d+'
      - 'llvm error: (?!out of memory)'
      - 'triton/llvm-project/\S+:\d+:(\s*$| .*assertion)'
      - "error: '(tt|ttg|triton_gpu|amdgpu|llvm|scf|arith)\\.[\\w.]+' op "
      - 'failed to translate tritongpu to llvm'
      - "nameerror\\('\\w+ is not defined"
      - 'keyword argument \w+ was specified but unrecognised'

  - kind: jit-lock
    cause: A run-time compile waits for a lock. If no compiler is running, a killed run left the lock behind.
    fix: With no job running, delete lock_module_*, build/lock and .ninja_lock in the JIT cache. `imgbuild doctor` lists them.
    patterns:
      - 'waiting for baton release at'
    cleared_by:
      - 'finish build \['
      - 'import \[module_'
      - 'broke stale lock'
      - 'application startup complete'
      - *trained

  # Binaries

  - kind: abi
    cause: A library needs a newer glibc or libstdc++ than the one it was loaded with.
    fix: Build it on the image's own base. Under Apptainer, leave out --rocm, which binds the host's libraries.
    patterns:
      - 'version .(glibc|glibcxx|cxxabi|gcc|hip|rocr)_[\d.]+. not found'

  - kind: abi
    cause: A library calls a function of its own that its build left out, most often one that is only for CUDA. Rebuilding does not help.
    fix: Move its pin to a commit that has the fix, or patch the call out.
    patterns:
      - 'undefined symbol:\s+_z\d+[a-z]'

  - kind: abi
    about: [torch, rocm]
    cause: A binary was compiled against another version of a library, most often torch, than the one installed.
    fix: Rebuild it against the image's own libraries. `imgbuild audit IMAGE` names what does not resolve.
    patterns:
      - 'undefined symbol: \w'
      - 'undefined reference to [`'']'
      - 'symbol lookup error'
      - 'operator \w+::\w+ does not exist'

  - kind: abi
    cause: An extension was compiled for another major version of NumPy.
    fix: Pin the NumPy that it was built for, or rebuild it.
    patterns:
      - 'numpy\.\w+ size changed, may indicate binary'
      - 'compiled using numpy 1\.x cannot be run'
      - 'multiarray failed to import'
    about: [numpy]

  - kind: wrong-package
    cause: A CUDA or CPU build of a package took the place of the ROCm one.
    fix: Pin torch and its companions to their ROCm builds, and install the rest with --no-deps. `imgbuild audit IMAGE` finds the intruder.
    patterns:
      - 'expected a rocm torch'
      - 'torch not compiled with (cuda|rocm) enabled'
      - 'found no nvidia driver'
      - 'lib(cuda|cudart|cublas\w*|cudnn\w*|nccl|nvrtc|c10_cuda|torch_cuda)\.so\S* cannot open shared object'
      - 'cuda_home environment variable is not set'
      - "distributed package doesn't have nccl built in"
    about: [torch]

  - kind: library
    cause: A shared library is missing, or the binary was built for another version of it.
    fix: Install it or put its folder on the loader's path. If another version is there, rebuild the binary.
    patterns:
      - '(importerror|oserror|shared libraries): .*cannot open shared object file'

  - kind: path
    cause: PATH holds a folder that this user may not enter, so a search for a program was denied.
    fix: Keep programs out of /root, and take such folders off PATH.
    patterns:
      - "permission denied: '[\\w+-]+'"

  # Many processes

  - kind: rdma
    cause: RDMA sends ran out of retries. The site's NCCL_IB_* settings or its rccl.conf are missing, or the peer or a link is down.
    fix: Give the container the site's NCCL_IB_HCA, NCCL_IB_GID_INDEX and NCCL_IB_TC, or its rccl.conf. NCCL_IB_DISABLE=1 confirms it.
    patterns:
      - 'got completion (from peer .*)?with (status=|error )(12|13|ibv_wc_r\w+_exc_err)\b'

  - kind: rdma
    cause: RDMA fails. The card or GID index is wrong, the card cannot register GPU memory, or its library does not fit the host's driver.
    fix: Check NCCL_IB_HCA, NCCL_IB_GID_INDEX and the card's library in the image. NCCL_IB_DISABLE=1 confirms it.
    cleared_by: *trained
    patterns:
      - 'call to ibv_\w+ failed'
      - 'got completion (from peer .*)?with (status=|error )'
      - 'net/ofi .*(completed with error|unable to register memory)'

  - kind: interface
    cause: NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME or NCCL_NET names something that this container lacks.
    fix: Name one that every node has, or unset it.
    patterns:
      - 'no socket interface found'
      - 'error: network \S+ not found'
      - 'unable to find (address|interface) for: '

  - kind: port
    cause: The port is taken, by another job or by what is left of one.
    fix: Stop that process, or choose another port.
    cleared_by: *trained
    patterns:
      - 'server socket has failed to listen on any local network address'
      - 'failed to start the grpc server'
      - 'error\W.*address already in use'

  - kind: rendezvous
    cause: The ranks cannot reach one another. An address or interface is wrong, a firewall is in the way, or not all have started.
    fix: Check MASTER_ADDR, the number of nodes, and NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME.
    cleared_by: *trained
    patterns:
      - 'client socket has (timed out after|failed to connect to any)'
      - 'seconds waiting for clients'
      - 'gloo connectfullmesh failed'
      - 'connection to the c10d store has failed'
      - 'rendezvous(timeout|connection)error'
      - 'error initializing torch\.distributed using'
      - 'exceeded error retry count'
      - 'nccl warn.*connect to \S+ failed'
      - 'socket\w+: connect to \S+ failed'

  - kind: collective
    cause: RCCL cannot work out the node's topology from /sys, as happens in a VM or a container that hides a part of it.
    fix: Give the container all of the node's GPUs and cards, name a file in NCCL_TOPO_FILE, or move to a newer RCCL.
    cleared_by: *trained
    patterns:
      - 'nccl warn attribute \w+ of node \w+ not found'
      - 'nccl warn could not find real path of'
      - 'failed to find reverse path from'

  - kind: collective
    cause: The ranks run different collectives, shapes or versions of RCCL.
    fix: Give every node the same image and settings. TORCH_DISTRIBUTED_DEBUG=DETAIL names the call.
    patterns:
      - 'detected mismatch between collectives on ranks'
      - 'message truncated : received'

  - kind: ray
    cause: Ray or Python differs between the cluster and the process that joins it.
    fix: Start the head, the workers and the driver from one image.
    about: [ray, python]
    patterns:
      - 'error: version mismatch: the cluster was started with'

  - kind: ray
    cause: Ray's head is down or out of reach, or RAY_ADDRESS is stale.
    fix: Check RAY_ADDRESS and the head's port, and run `ray stop` to clear an earlier cluster.
    about: [ray]
    cleared_by: *trained
    patterns:
      - 'failed to connect to gcs within'
      - 'could not find any running ray instance'
      - 'connectionerror\W.*\bgcs\b'
      - 'num_cpus and num_gpus must not be provided'

  - kind: ray
    cause: Ray did not start on this node in time. One of its agents failed, or too many workers started at once.
    fix: Read raylet.out and dashboard_agent.log in Ray's session folder, and give Ray no more CPUs than the job has.
    about: [ray]
    patterns:
      - 'the current node timed out during startup'
      - '(failed|unable) to register worker (\w+ )?(to|with) raylet'
      - 'the raylet exited immediately because'
      - 'timed out waiting for file'

  - kind: ray
    cause: Ray could not set up the job's runtime_env, with its packages and working folder, on a node.
    fix: Put those packages into the image, and take them out of runtime_env.
    symptom: true
    patterns:
      - 'failed to set up runtime environment'

  # The recipe and the model

  - kind: config
    cause: The recipe names a setting that this version does not have, or lacks one that it needs.
    fix: Take the recipe that came with the installed version. In Hydra, a + adds a new key.
    about: [verl]
    patterns:
      - "could not override '"
      - 'could not append to config'
      - "key '\\S+' (is )?not in (struct|')"
      - "interpolation key '\\S+' not found"
      - 'missing mandatory value: '
      - 'please set at least one of '
      - '\] you have set both '
      - 'error: unrecognized arguments: '
      - 'error: removed server argument'

  - kind: config
    cause: One weight, usually the embedding, is larger than the bucket in which verl hands weights to the rollout engine.
    fix: Raise the rollout's update_weights_bucket_megabytes above that weight's size.
    patterns:
      - 'please increase rollout\.update_weights_bucket'

  - kind: config
    cause: A setting or a variable conflicts with another, as the message says.
    fix: Change the one that it names.
    patterns:
      - 'environment variable cuda_device_max_connections'
      - 'is set to \S+, but attention_backend'
      - 'nvte_\w+ set to \d, but expected'
      - 'hf_validate_args failed'
      - 'duplicate shape entries during merge'

  - kind: config
    cause: The data's data_source names no reward function that verl has.
    fix: Correct that column, or name your own function in custom_reward_function.
    patterns:
      - 'error: reward function is not implemented for'

  - kind: sleep
    cause: This vLLM, or the allocator's expandable segments, cannot hand GPU memory back between rollouts.
    fix: Remove expandable_segments from PYTORCH_CUDA_ALLOC_CONF, move to vLLM 0.11.1 or later, or turn sleep mode off.
    about: [vllm, torch-memory-saver]
    patterns:
      - 'sleep mode is (not supported on current platform|only supported on cuda)'
      - 'expandable segments are not compatible with memory pool'
      - 'torchmemorysaver is disabled'

  - kind: sleep
    symptom: true
    cause: The allocator that hands GPU memory back between rollouts failed. Memory was used or freed while paused, or could not be mapped again.
    fix: Turn offloading or sleep mode off to confirm it. Then lower the rollout's share of memory, or move the trainer's pin.
    about: [torch-memory-saver, vllm]
    cleared_by: *trained
    patterns:
      - 'torch_memory_saver\.cpp\] (cu\w+ error|cannot (pause|resume) allocation)'
      - 'cuda error: .*cumem_allocator\.cpp'

  - kind: length
    cause: A prompt, or a limit on length, exceeds another limit.
    fix: Raise the limit that it names, lower the prompt and response lengths, or filter out long prompts.
    cleared_by: *trained
    patterns:
      - 'error\W.*is greater than the derived max_model_len'
      - 'is smaller than max_model_len'
      - 'is longer than the maximum model length'
      - "(longer than|exceeds) the model's (maximum )?context length"
      - 'max_token_len must be greater than the sequence length'
      - 'is larger than max_length='
      - 'leaves no room to generate'
      - 'should be less than or equal to max_position_embeddings'
      - 'error: model context length should be greater'
      - 'please increase max_num_batched_tokens'

  - kind: sizes
    cause: FP8 needs a matrix's sizes to be multiples of 8 and 16.
    fix: Pad the input, or keep that layer out of FP8.
    patterns:
      - 'fp8 execution requires'

  - kind: quantisation
    cause: The engine cannot load this checkpoint's quantisation, or cannot split its blocks over so many GPUs.
    fix: Try a smaller tensor-parallel size or an unquantised checkpoint, or move to an engine that knows this one.
    about: [vllm, sglang]
    patterns:
      - 'is not divisible by weight quantization block'
      - 'found (a )?different quantization (schemes|configuration) for'
      - 'no quark compatible scheme was found'
      - 'unable to find matching target for'
      - 'does not match the quantization method specified'

  - kind: sizes
    cause: The batch, the heads, the layers or the GPUs do not divide by a parallel size or by another batch size.
    fix: Change the numbers that it names.
    patterns:
      - '(assertionerror|valueerror|runtimeerror)\W.* divisible by'
      - 'must be a multiple (or divisor )?of tensor_model_parallel_size'
      - 'only support equal chunk'
      - '\(\d+\) != chunks \('
      - 'must be >= actor\.ppo_mini_batch_size'
      - 'normalized ppo_mini_batch_size \d+ should be'
      - 'error: train dataloader is empty'

  - kind: model
    cause: The library does not know this model's architecture. The model is newer, needs its own code, or is not there for ROCm.
    fix: Move transformers, vLLM or SGLang to a version that has it, or set trust_remote_code.
    about: [transformers, vllm, sglang]
    patterns:
      - 'transformers does not recognize this architecture'
      - 'error\W.*contains custom code which must be executed'
      - 'model architectures? .* not supported (by rocm )?for now'
      - 'error: unrecognized (model in|configuration class)'

  - kind: model
    cause: The model's files are not there. The path is not mounted, or the cache lacks them and the hub is out of reach.
    fix: Mount the folder, or download the model first and mount HF_HOME.
    patterns:
      - "and couldn't find (them|it) in the cached files"
      - 'is not a local folder and is not a valid model identifier'
      - 'does not appear to have a file named'
      - 'outgoing traffic has been disabled'
      - 'cannot reach \S+ offline mode is enabled'
      - "repo id must be in the form 'repo_name'"

  - kind: model
    cause: The tokenizer has no chat template or no padding token, as is usual for a base model.
    fix: Take the instruction-tuned model's tokenizer, or set what the message names.
    patterns:
      - 'because tokenizer\.chat_template is not set'
      - 'the tokenizer does not have a padding token'

  - kind: weights
    cause: Weights do not fit the model that takes them. The trainer, its converter and the engine disagree on a name, a shape or a shard.
    fix: Pin the three to versions that were released together and know this model, and try without tensor or expert parallelism.
    about: [verl, vllm, sglang, mbridge, megatron-bridge]
    patterns:
      - 'failed to update parameter online: '
      - 'attempted to load weight \('
      - "object has no attribute 'weight_loader'"
      - 'error: shape mismatch for megatron param'
      - 'error: unsupported parameter name: '

  - kind: checkpoint
    cause: The checkpoint holds objects other than tensors, which torch.load refuses by default since torch 2.6.
    fix: Move the trainer to a version that allows them. For a checkpoint that you trust, set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1.
    about: [torch]
    patterns:
      - 'weights only load failed'

  - kind: checkpoint
    cause: A checkpoint does not load. It is cut short, or was saved for another model, layout or version.
    fix: Resume from an earlier one, or with the settings and versions that saved it.
    patterns:
      - 'pytorchstreamreader failed'
      - 'error while deserializing header'
      - 'missing key in checkpoint state_dict'
      - 'size mismatch between saved'
      - 'global shape mismatch for loaded'
      - 'is not a distributed checkpoint'
      - 'error\(s\) in loading state_dict'
      - 'following weights were not initialized from checkpoint'
      - 'there is no module or parameter named'

  - kind: autograd
    cause: Activation checkpointing recomputed something other than the forward pass did. A branch, a routing or a compiled graph changed.
    fix: Turn off torch.compile or the checkpointing for that block, or make it deterministic.
    about: [torch]
    patterns:
      - 'have different metadata than during the forward pass'
      - 'a different number of tensors was saved during the original forward'
      - 'trying to save more tensors during recomputation'

  - kind: autograd
    cause: DistributedDataParallel got no gradient for a parameter, or got one twice.
    fix: Freeze unused parameters or set find_unused_parameters, and checkpoint with use_reentrant=False.
    patterns:
      - 'expected to have finished reduction in the prior iteration'
      - 'expected to mark a variable ready only once'

  - kind: nan
    cause: The loss, a gradient or a probability is not finite. Training diverged, or a kernel gave wrong values.
    fix: Repeat it in bf16 with another attention back end. If that does not help, lower the learning rate.
    cleared_by: *trained
    patterns:
      - 'found (nan|inf) in local (forward loss|grad norm)'
      - 'probability tensor contains either'

  - kind: version
    cause: A package checked for another one, and found it missing or of the wrong version.
    fix: Install the version that it names. `imgbuild check` knows many such pairs.
    cleared_by: *trained
    patterns:
      - 'error: aiter gluon kernels require triton'
      - 'error: unsupported `flydsl` version'
      - 'transformer engine package version mismatch'
      - 'found empty `transformer-engine` meta package'
      - 'could not find shared object file for transformer engine'
      - 'fused_weight_gradient_mlp_cuda module is not found'
      - 'is required for a normal functioning of this module'
      - 'not supported and sglang also not found'
      - 'libamdhip64 version \S+ is not supported'
      - 'error: numba needs numpy'
      - 'error: found an incompatible version of'
      - 'megatron does not support numpy'
      - 'is not a valid sentinel'
      - 'rocm binary not found at'
      - 'error: flashattention m\w+mum version'
      - 'requires compiling pytorch with'

  - kind: abi
    cause: TransformerEngine's extension for torch did not load, and TransformerEngine hid the error.
    fix: "`import transformer_engine.pytorch` shows it. Most often it or flash-attn must be rebuilt against this torch."
    about: [transformer-engine, flash-attn, torch]
    patterns:
      - "module 'transformer_engine' has no attribute 'pytorch'"

  # Sources and downloads

  - kind: patch
    cause: A patch no longer fits the source.
    fix: Refresh it for this pin, or drop it if upstream has the change. `imgbuild check --online` tries it without a build.
    patterns:
      - 'patch does not apply'
      - 'error: patch failed'
      - 'patch failed at \d'
      - 'hunk #\d+ failed'
      - 'out of \d+ hunks? (failed|ignored)'
      - 'previously applied\) patch detected'
      - "can't find file to patch"
      - 'corrupt patch at'

  - kind: checksum
    cause: A download is not the file that was pinned. It changed upstream, or a mirror or proxy damaged it.
    fix: Find out why before you trust it. If the change is genuine, run `imgbuild lock --update PIN`.
    patterns:
      - 'do not match the hashes'
      - 'hash (sum )?mismatch'
      - '(checksum|digest|sha256) mismatch'
      - 'computed checksums? did not match'
      - 'unexpected commit digest'

  - kind: tls
    cause: A server's certificate is not trusted, as happens behind a proxy that inspects TLS.
    fix: Name your site's CA bundle in IMGBUILD_CA_BUNDLE, and check the clock.
    patterns:
      - 'certificate verif(y|ication) failed'
      - 'ssl certificate (problem|openssl verify result)'
      - 'invalid peer certificate'
      - 'x509: certificate'
      - 'unable to get local issuer certificate'
      - 'cannot verify.*s certificate'
      - 'the certificate of.*is not trusted'

  - kind: tls
    cause: One side speaks TLS and the other plain HTTP.
    fix: Check the scheme in the address of the mirror, the proxy or the registry.
    patterns:
      - 'wrong.version.number'
      - 'server gave http response to https client'

  - kind: network
    cause: A server is limiting the rate of requests.
    fix: Wait and repeat, log in, or use a mirror.
    patterns:
      - '429 +(client error: )?too many requests'
      - 'toomanyrequests: '
      - '(http error|returned error:|status code:?|too many) 429\b'

  - kind: access
    cause: A server refused the credentials, or there were none.
    fix: Log in or pass a token that may read it, and check the name. A private repository and a misspelt one look alike.
    patterns:
      - '(http error|returned error:|status code:?) 40[137]\b'
      - '401 +(client error|unauthorized)'
      - '403 +(client error|forbidden)'
      - '407 +proxy authentication required'
      - 'could not read username for'
      - 'user for \S+: error'
      - 'authentication failed for'
      - 'permission denied \(publickey'
      - 'pull access denied'
      - 'requested access to the resource is denied'
      - 'unauthorized: (authentication|incorrect|access)'
      - 'cannot access gated repo'

  - kind: access
    cause: Weights & Biases is in online mode and has no key.
    fix: Set WANDB_API_KEY, or WANDB_MODE=offline, which `imgbuild run` does when there is no key.
    patterns:
      - 'api.key not configured'
      - 'no api key configured'
      - 'api key must (be|have) \d+'

  # When an index is out of reach, these warnings are all that pip says of it.
  - kind: network
    cause: A connection failed, and so did the attempts after it.
    fix: Repeat the command. If it fails again, check the proxy, the mirror and IMGBUILD_NETWORK.
    patterns:
      - 'retrying \(retry\(total='
    cleared_by:
      - '(downloading|using cached) \S+\.(whl|tar\.gz|metadata)'
      - 'successfully (installed|downloaded|built)'

  - kind: network
    cause: A host name did not resolve.
    fix: Repeat the command. If it fails again, check DNS and the proxy; on an engine with no bridge, set IMGBUILD_NETWORK=host.
    patterns:
      - 'temporary failure (in name resolution|resolving)'
      - "could not resolve (host|proxy|')"
      - 'name or service not known'
      - 'unable to resolve host address'
      - 'failed to lookup address'
      - 'lookup.*(no such host|server misbehaving)'

  - kind: network
    cause: A server failed on its side.
    fix: Wait and repeat, or use a mirror.
    patterns:
      - '(http error|returned error:|status code:?) 5\d\d\b'
      - '5\d\d +(internal )?server error'
      - '502 +bad gateway'
      - '503 +service (temporarily )?unavailable'
      - '504 +gateway time'
      - 'too many 5\d\d error responses'
      - 'http status server error'

  - kind: worker
    symptom: true
    cause: Another process of the job died or fell silent.
    fix: Explain the log of the rank or worker that failed first.
    patterns:
      - '(gloo|tcpstore|distnetworkerror|ncclremoteerror).*connection (reset|closed)'
      - 'watchdog caught collective operation timeout'
      - 'the (actor|worker) died unexpectedly'
      - 'ncclremoteerror: '
      - 'connection closed by remote peer'
      - 'watchdog got stuck for'
      - 'nccl communicator was aborted'
      - 'is setting up nccl communicator and retrieving'
      - 'ms for (recv|send) operation to complete'
      - 'engine core initialization failed'
      - 'scheduler died during initialization'
      - 'no available workers \(all circuits'
      - 'enginecore encountered an issue'
      - 'worker proc \S+ died unexpectedly'
      - 'received sigquit from a child process'
      - 'local raylet died'
      - 'has missed too many heartbeats'
      - "(have been lost due to node failure|the object's owner has exited)"

  - kind: collective
    symptom: true
    cause: RCCL failed. The reason is on the line after "Last error", or in a warning that was not shown.
    fix: Repeat the run with NCCL_DEBUG=INFO, and explain that log.
    about: [rocm]
    patterns:
      - 'nccl(unhandledcuda|system|internal)error: '
      - 'ncclinvalid(argument|usage): '
      - 'nccl error.*(unhandled (cuda|system) error|internal error|invalid usage)'

  - kind: engine
    cause: The build needs BuildKit, and the legacy builder ran.
    fix: Install the buildx plugin and unset DOCKER_BUILDKIT. `imgbuild doctor` checks it.
    patterns:
      - 'option requires buildkit'
      - 'buildx component is missing or broken'
      - "'buildx' is not a docker command"
      - 'unknown command: docker buildx'

  - kind: engine
    cause: The Docker engine is not running, or this user may not use its socket.
    fix: Start it, or join the docker group. `imgbuild doctor` checks it.
    patterns:
      - 'cannot connect to the docker daemon'
      - '(failed|while trying) to connect to the docker (daemon|api)'

  - kind: network
    cause: A connection failed, timed out or broke off.
    fix: Repeat the command. If it fails again, check the proxy, the mirror and IMGBUILD_NETWORK.
    patterns:
      - 'connection (reset by peer|refused|timed out|closed before message)'
      - '(read|operation|handshake) timed out'
      - '(i/o|tls handshake|network) timeout'
      - 'network is unreachable'
      - 'no route to host'
      - 'remote end (hung up|closed connection)'
      - 'rpc failed; curl (18|28|56|92)'
      - 'fatal: early eof'
      - 'failed to connect to \S+ port \d'
      - 'curl: \((7|18|28|35|52|56|92)\)'
      - 'empty reply from server'
      - 'transfer closed with'
      - 'bytes missing\s*$'
      - 'incompleteread\('
      - 'incomplete.download'
      - 'end of file before message length reached'
      - 'gnutls recv error'
      - 'unexpected_eof_while_reading'
      - 'failed to (copy|do request).*\beof'
      - 'failed to fetch.*connection failed'

  - kind: network
    symptom: true
    cause: A wheel is not a valid archive. Most often its download broke off.
    fix: Repeat the command. If it fails again, clear the mirror's copy.
    patterns:
      - 'wheel \S+ located at \S+ is invalid'

  - kind: repository
    cause: An apt repository has no such release. AMD numbers its amdgpu and ROCm repositories separately.
    fix: Correct the version or the distribution's code name in the repository's address.
    patterns:
      - '(does not have|no longer has) a release file'

  - kind: repository
    cause: An apt repository is signed with a key that the image lacks, or that has expired.
    fix: Install the repository's current key.
    patterns:
      - '(no_pubkey|expkeysig) [0-9a-f]{8}'
      - 'the repository.*is not signed'

  - kind: not-found
    cause: The repository has no such commit, tag or branch. It may have been rewritten.
    fix: Correct the pin, or run `imgbuild lock --update PIN`.
    patterns:
      - "couldn't find remote ref"
      - 'not our ref'
      - 'remote branch \S+ not found'
      - 'reference is not a tree'
      - 'did not match any file\(s\) known to git'

  - kind: not-found
    cause: The server does not have that file, repository or image. Nightly builds are deleted after a while.
    fix: Correct the address, or pin a version that is still published.
    patterns:
      - '(http error|returned error:|status code:?|error) 404\b'
      - '404 +client error'
      - '(error|failed).*404 +not found'
      - 'fatal: repository.*not found'
      - 'manifest (unknown|for \S+ not found)'
      - 'failed to resolve (source metadata|reference).*not found'

  # Packages

  - kind: package
    cause: The resolver went back to a release too old to build, because newer ones conflict with what is installed.
    fix: Pin exactly the package whose requirements changed, at a version that accepts the image's torch.
    patterns:
      - "invalid command '(dist_info|egg_info)'"
      - 'resolution.?too.?deep'

  - kind: package
    cause: The index does not offer that version for this Python and platform. Nightly wheels are deleted after a while.
    fix: Check the name and the index, or pin a version that is still published.
    patterns:
      - 'no matching distribution found for'
      - 'could not find a version that satisfies'
      - 'there (is no version|are no versions) of'
      - 'was not found in the package registry'
      - 'has no wheels with a matching'
      - 'is not a supported wheel on this platform'
      - 'requires a different python'

  - kind: package
    cause: apt has no such package or version.
    fix: Check the name against the base's distribution, and run apt-get update in the same step.
    patterns:
      - 'unable to locate package'
      - 'has no installation candidate'
      - "version '.*' for '.*' was not found"

  - kind: package
    symptom: true
    cause: No set of versions meets all the requirements.
    fix: Loosen or move one of the pins that the resolver names.
    patterns:
      - 'resolutionimpossible'
      - 'have conflicting dependencies'
      - 'no solution found when resolving'
      - 'have unmet dependencies'

  - kind: miopen
    symptom: true
    cause: MIOpen found no kernel for this operation, or could not compile one for this arch.
    fix: Read its messages above, clear its cache, or do without it by torch.backends.cudnn.enabled = False.
    about: [rocm]
    cleared_by: *trained
    patterns:
      - 'no suitable algorithm was found to execute the required convolution'
      - 'code object build failed\. source: '
      - 'miopen\(hip\): error \[build\w+\]'
      - '(error|failed): miopenstatus\w+'

  - kind: jit
    symptom: true
    cause: An extension failed to compile at run time. Its source does not fit this ROCm, torch or arch.
    fix: Read the compiler's error next to it, and use versions that were released together.
    about: [aiter, torch, rocm]
    patterns:
      - 'failed jit build \['
      - '\[aiter\] build \[\w+\] under \S+ failed'
      - "error building extension '"

  - kind: jit
    symptom: true
    cause: torch.compile failed on this model, with this torch and Triton.
    fix: Read the error that it quotes. TORCHDYNAMO_DISABLE=1 runs without it.
    about: [torch, triton]
    cleared_by: *trained
    patterns:
      - 'torch\._dynamo\.exc\.\w+: '
      - 'torch\._inductor\.exc\.\w+: '

  - kind: version
    symptom: true
    cause: An extension refuses its arguments. Its caller is of another version, or two extensions were built with different pybind11s.
    fix: Use Python code and extensions from one build. For aiter, also clear the JIT cache and pin the pybind11 that built it.
    about: [aiter, pybind11]
    cleared_by: *trained
    patterns:
      - 'typeerror: .* incompatible function arguments'

  - kind: version
    symptom: true
    cause: Code uses a name or a signature that is not there. Two packages' versions do not fit, or one package has a bug on this path.
    fix: If the traceback names two packages, pin versions that were released together; if one, move its pin. `--image` gives the versions.
    cleared_by: &started ['successfully (installed|built)', *trained]
    patterns:
      - 'importerror: cannot import name '
      - "config' object has no attribute"
      - "attributeerror: type object '\\w+' has no attribute"
      - 'could not find the transformer layer class to wrap'
      - "attributeerror: (partially initialized )?module '\\S+' has no attribute"
      - '\(\) got an unexpected\s+keyword argument'
      - 'typeerror: .* required positional argument'
      - 'typeerror: .* positional arguments but \d+ were given'
      - 'is already used by a transformers config'
      - '\(\) expected a value of type'
      - '\(\) is missing value for argument'
      - '\(\) expected at most \d+ argument'

  - kind: module
    symptom: true
    cause: A package is installed, but lacks one of its modules. This version or its build for ROCm leaves it out, or hides why it does not load.
    fix: Move its pin, or that of the package which imports it. If the module is compiled, check that its build made it.
    cleared_by: *started
    patterns:
      - "modulenotfounderror: no module named '\\w+\\."

  - kind: module
    symptom: true
    cause: A Python module is not installed. In a build, it may be an undeclared build requirement.
    fix: Add its package to the stack, or to the component's build requirements.
    patterns:
      - 'modulenotfounderror: no module named'
      - "nameerror: name '(torch_memory_saver|aiter|flash_attn\\w*|triton|te|apex)' is not defined"
    cleared_by: *started

  - kind: compile
    symptom: true
    cause: The source does not compile. Often it expects another version of ROCm, torch or a submodule.
    fix: Choose pins that upstream builds together, or patch the source.
    patterns:
      - '\.(c|cc|cpp|cxx|cu|cuh|h|hpp|hip|inc):\d+:\d+: (fatal )?error: '
