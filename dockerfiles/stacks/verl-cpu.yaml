# What the stack verl-cpu needs besides its pins: the makers' published releases in place of verl's commits, each
# narrowed to what two cores can compile in minutes.
components:
  flash-attn:
    sdist: flash-attn
    # Causal attention in bfloat16 with head size 64: one forward kernel, and one backward kernel with its two helpers.
    patches:
      - edit: setup.py
        find: '"-d", "fwd",'
        replace: '"-d", "fwd", "--filter", "*_d64_bf16_batch_*_psddv_nlogits_nbias_mask_lse_ndropout_*",'
      - edit: setup.py
        find: '"-d", "bwd",'
        replace: '"-d", "bwd", "--filter", "*_npad@*_npad_*@*_d64_bf16_batch_*_npad_nbias_ndbias_mask_ndropout_ndeterministic",'
      # Or the backward API also calls the padded helpers, whatever the filter.
      - edit: csrc/composable_kernel/example/ck_tile/01_fmha/codegen/ops/fmha_bwd.py
        find: 'for spad1 in ["t", "f"]:'
        replace: 'for spad1 in ["f"]:'
      - {edit: setup.py, find: '"-d", "fwd_appendkv",', replace: '"-d", "fwd_appendkv", "--filter", "none",'}
      - {edit: setup.py, find: '"-d", "fwd_splitkv",', replace: '"-d", "fwd_splitkv", "--filter", "none@none",'}
    build:
      generator: {census: null}
      # Its seven API files spend their time in the same headers, so they are compiled as one.
      script: |
        cd csrc/flash_attn_ck
        {
          cat flash_common.cpp mha_*fwd*.cpp
          echo '#define FmhaMasks FmhaBwdMasks'  # the headers of both directions define it
          cat mha_*bwd.cpp
        } >>flash_api.cpp
        truncate --size=0 flash_common.cpp mha_*.cpp
        cd ../..
        python setup.py bdist_wheel --dist-dir "$WHEELS"
    probes: null
  aiter:
    sdist: amd-aiter
    build:
      compiles: gpu
      env: {CU_NUM: "256"}  # or it asks a GPU
      script: |
        cp -r aiter_meta/* .  # the sdist has only the copy that setup.py makes of these
        # Its own builder, for the module that its import needs and the one with silu_and_mul.
        PYTHONPATH=aiter python - <<'END'
        import inspect
        from jit import core
        core.check_and_set_ninja_worker = lambda: None  # it would leave one of two cores idle
        for name in ("module_aiter_enum", "module_activation"):
            settings = core.get_args_of_build(name) | {"md_name": name}
            core.build_module(**{key: settings[key] for key in inspect.signature(core.build_module).parameters if key in settings})
        END
        rm -r aiter/jit/build
        python setup.py bdist_wheel --dist-dir "$WHEELS"
    requires: null  # this release states its own
    env: {GPU_ARCHS: "${archs}", CU_NUM: "256"}
    imports: [aiter, aiter.jit.module_activation]
    gpu_imports: null
    probes: null
  vllm:  # without its extensions
    sdist: vllm
    inputs: null
    build:
      compiles: nothing
      requires: [typing-extensions]  # its setup.py imports torch
      env: {VLLM_TARGET_DEVICE: empty}
    leave_out: [amd-quark, numba, runai-model-streamer, tensorizer, timm]  # large, and only its GPU builds ask for them
    imports: null
    gpu_imports: null
    probes: null
  verl:
    sdist: verl
  cpu-trainer:
    about: plugins that let verl and vLLM train with a CPU standing in for the GPU
    path: ../stand-ins/cpu-trainer
    env:
      OMP_NUM_THREADS: "1"
      TORCHDYNAMO_DISABLE: "1"
      VERL_ENGINE_DEVICE: cuda  # verl registers its FSDP engine under that name
      VERL_PLATFORM: cpu
      VERL_USE_EXTERNAL_MODULES: cpu_trainer.verl_platform
      VLLM_CPU_KVCACHE_SPACE: "1"  # in GiB
      VLLM_CPU_OMP_THREADS_BIND: nobind
    imports: [vllm, cpu_trainer.vllm_worker, cpu_trainer.verl_platform]
    probes:
      grpo-trainer-cpu: {module: verl_grpo, args: [vllm, --cpu], timeout: 1200}
required_checks: [versions, imports, grpo-reference, grpo-trainer-cpu]
