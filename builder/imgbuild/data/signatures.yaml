# What `imgbuild explain` knows. A line belongs to the first signature that matches it, so narrow ones come first.
#
#   kind        the family of the fault; scripts and the build's retries depend on these names
#   patterns    lower-case regular expressions, searched in each lower-cased line. Put every `|` inside a group:
#               the words outside groups are what lets a scan skip most of a log
#   symptom     true for what usually follows from another fault; it is listed after the causes
#   cleared_by  a later line that matches shows that the run recovered, and withdraws the finding

# Lines that quote a message, or survive it, and so report no fault. Prefixes of BuildKit, CI and Ray are off by now.
ignore:
  - '^(\++ |\$ |# |// |>>> |\d+ +\| )'
  - '^(> )?(\[[^\]]*\d+/\d+\] |step \d+/\d+ ?: )?run '
  - '^(raise|assert|print|except|if|elif|return|echo|grep|logger\.\w+|warnings\.warn)[ (]'
  - '^f?"[^"]*"[,)]*$'
  - '^(ign:\d|passed |xfail |skipped )'
  - '::\S+.* (passed|xfail|skipped)\b'
  - '(retrying in \d|will retry|ignored error)'

signatures:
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
      - 'free memory on device.*is less than desired'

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
      - 'cannot read.*tensilelibrary'
      - 'could not load.*tensilelibrary'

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
    cause: A process asked for a GPU that its mask hides, or two ranks took the same one.
    fix: Start no more ranks than there are visible GPUs, and number the GPUs from zero.
    patterns:
      - 'invalid device ordinal'
      - 'duplicate gpu detected'

  - kind: gpu-mask
    symptom: true
    cause: The process sees no GPU. A mask hides them all, or the container was not given the devices.
    fix: Start it with `imgbuild run`, and set no mask inside. Under Ray, check that the worker was given a GPU.
    patterns:
      - 'no hip gpus are available'
      - 'no rocm-capable device is detected'
      - 'hiperrornodevice'

  - kind: driver
    cause: The host's amdgpu driver is too old for the ROCm in the image.
    fix: Update the driver, or choose a toolchain with an older ROCm.
    patterns:
      - 'failed getting available memory: invalid argument'
      - 'hiperrorinsufficientdriver'
      - 'driver version is insufficient for (hip|rocm)'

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

  - kind: gpu-fault
    symptom: true
    cause: A kernel faulted on the GPU. Code meant for another arch does this, and so does a bug in the kernel.
    fix: Unset HSA_OVERRIDE_GFX_VERSION if it is set. Otherwise AMD_SERIALIZE_KERNEL=3 shows which call is at fault.
    patterns:
      - 'memory access fault by gpu'
      - 'an illegal memory access was encountered'
      - 'hsa_status_error_(illegal_instruction|memory_aperture_violation|exception)'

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
      - 'step:\d+ - '

  # Binaries

  - kind: abi
    cause: A library needs a newer glibc or libstdc++ than the one it was loaded with.
    fix: Build it on the image's own base. Under Apptainer, leave out --rocm, which binds the host's libraries.
    patterns:
      - 'version .(glibc|glibcxx|cxxabi|gcc|hip|rocr)_[\d.]+. not found'

  - kind: abi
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

  - kind: wrong-package
    cause: A CUDA or CPU build of a package took the place of the ROCm one.
    fix: Pin torch and its companions to their ROCm builds, and install the rest with --no-deps. `imgbuild audit IMAGE` finds the intruder.
    patterns:
      - 'expected a rocm torch'
      - 'torch not compiled with (cuda|rocm) enabled'
      - 'found no nvidia driver'
      - 'lib(cuda|cudart|cublas\w*|cudnn\w*|nccl|nvrtc|c10_cuda|torch_cuda)\.so\S* cannot open shared object'
      - 'cuda_home environment variable is not set'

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

  - kind: module
    symptom: true
    cause: A Python module is not installed. In a build, it may be an undeclared build requirement.
    fix: Add its package to the stack, or to the component's build requirements.
    patterns:
      - 'modulenotfounderror: no module named'
    cleared_by:
      - 'successfully (installed|built)'
      - 'step:\d+ - '

  - kind: compile
    symptom: true
    cause: The source does not compile. Often it expects another version of ROCm, torch or a submodule.
    fix: Choose pins that upstream builds together, or patch the source.
    patterns:
      - '\.(c|cc|cpp|cxx|cu|cuh|h|hpp|hip|inc):\d+:\d+: (fatal )?error: '
