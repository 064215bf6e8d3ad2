# The rules of `imgbuild check`. Their fields, and the facts that a template sees, are in matrix/rules.py.
# Those that only compare versions are in version-rules.yaml.

rules:
  gfx950-needs-rocm-7:
    about: [rocm]
    finds: "{% if 'gfx950' in archs and versions.rocm is within('<7.dev0') %}ROCm {{ pins.rocm }} cannot build for gfx950.{% endif %}"
    reason: gfx950 came with ROCm 7.0.
    remedy: Use a ROCm 7 toolchain, or --arch gfx942.
    source: vllm-project/vllm, docs/getting_started/installation/gpu.rocm.inc.md

  wheels-match-rocm:
    finds: >-
      {% for wheel in wheels if wheel.version | extract('rocm([\\d.]*\\d)') | release not in ('', pins.rocm | release) %}
        {{ "These wheels are not for ROCm %s:" % pins.rocm if loop.first }} {{ wheel.name }}{{ "." if loop.last else "," }}
      {% endfor %}
    reason: A wheel links the libraries of the ROCm release in its name.
    remedy: &change-wheels "Set each to the right wheel's file name too, or pick a --toolchain: {{ toolchains | join(', ') }}."
    source: verl-project/verl, docker/rocm/Dockerfile.rocm702

  wheels-match-python:
    finds: >-
      {% for wheel in wheels if wheel.pythons and pins.python not in wheel.pythons %}
        {{ "These wheels are not for Python %s:" % pins.python if loop.first }} {{ wheel.name }}{{ "." if loop.last else "," }}
      {% endfor %}
    reason: A wheel loads only on the Python ABI in its name.
    remedy: *change-wheels
    source: PEP 425

  component-archs:
    finds: >-
      {% for name, component in components.items() if component.archs %}
        {% for arch in archs if arch not in component.archs %}
          {{ name }} cannot be built for {{ arch }}, only for {{ component.archs | join(", ") }}.
        {% endfor %}
      {% endfor %}
    reason: Its build refuses any other arch, or drops it without a word.
    remedy: Choose another --arch, or remove the component.
    source: ROCm/flash-attention issue 37; vllm-project/vllm, CMakeLists.txt

  validated-archs:
    level: warn
    finds: >-
      {% for arch in archs if arch not in toolchain.archs %}{{ arch }} is not validated. {% endfor %}
    reason: The toolchain's pins were not chosen for it, and some kernels may be missing.
    remedy: Smoke-test the image on that GPU before you rely on it.
    source: the toolchain's `archs`

  flash-attn-ceiling:
    about: [flash-attn]
    finds: >-
      {% if "transformer-engine" in components %}
        {% set edits = components["transformer-engine"].patches | map(attribute="replace") | join %}
        {% set ceiling = edits | extract('(?s).*max_version = PkgVersion\\("([\\d.]+)"') or "2.8.3" %}
        {% if versions["flash-attn"] is not within("<=" ~ ceiling) %}
          TransformerEngine accepts flash-attn up to {{ ceiling }}, not {{ versions["flash-attn"] }}.
        {% endif %}
      {% endif %}
    reason: Above its ceiling it trains on without flash attention.
    remedy: Pin an older flash-attn, or raise max_version with an edit to transformer-engine.
    source: ROCm/TransformerEngine, transformer_engine/pytorch/attention/dot_product_attention/utils.py

  aiter-from-index:
    finds: "{% if 'aiter' in from_index %}The index's `aiter` is the wrong package.{% endif %}"
    reason: That name belongs to an unrelated project.
    remedy: Pin the component aiter, which builds amd-aiter from AMD's repository.
    source: ROCm/aiter, setup.py

  no-arch-override:
    finds: "{% if 'HSA_OVERRIDE_GFX_VERSION' in env %}The image's environment sets HSA_OVERRIDE_GFX_VERSION.{% endif %}"
    reason: It runs one GPU's code on another, which turns a clear error into a GPU fault.
    remedy: Remove it, and build for the GPU's own arch.
    source: ROCm/TransformerEngine issue 74

  no-multi-arch-env:
    finds: >-
      {% if env.get("GPU_ARCHS", "") | extract('\\w[;, ]+(\\w)') %}The image's environment sets several GPU_ARCHS.{% endif %}
    reason: aiter takes the last one for the GPU's arch, whatever the hardware.
    remedy: Remove it from `env`; every build is given the archs already.
    source: ROCm/aiter, aiter/jit/utils/chip_info.py

  nightly-wheels:
    level: warn
    finds: >-
      {% for url in wheel_sources if url | extract("(nightl)") %}{{ url }} is a nightly build. {% endfor %}
    reason: Nightly wheels are deleted after a few months, and the image can then never be built again.
    remedy: Pin a release, or keep a copy behind a --mirror.
    source: vllm-project/vllm issue 12178

  rocm-7.2-ipc-leak:
    about: [rocm]
    finds: >-
      {% if versions.rocm is within(">=7.2,<=7.2.4") and env.get("HSA_ENABLE_IPC_MODE_LEGACY") != "1" %}
        ROCm {{ pins.rocm }} never frees GPU memory that was shared between processes.
      {% endif %}
    reason: A trainer that hands weights to its rollout engine runs out of memory after some steps.
    remedy: 'Add HSA_ENABLE_IPC_MODE_LEGACY: "1" to the stack''s `env`.'
    source: radixark/miles pull requests 1707 and 1713

  no-expandable-segments:
    finds: >-
      {% if "torch-memory-saver" in components and "expandable_segments:True" in env.get("PYTORCH_CUDA_ALLOC_CONF", "") %}
        The image's environment turns on expandable segments.
      {% endif %}
    reason: torch-memory-saver refuses them from 0.0.9 on, and before that frees nothing.
    remedy: Remove expandable_segments from PYTORCH_CUDA_ALLOC_CONF.
    source: "torch-memory-saver 0.0.9: entrypoint.py; fzyzcjy/torch_memory_saver issue 24"

  probe-modules:
    finds: >-
      {% for end in loose_ends if end.kind == "module" %}
        {{ end.place }}: there is no probe module '{{ end.name }}'.
        {{ "Did you mean '%s'?" % end.nearest if end.nearest }}
      {% endfor %}
    reason: The image would fail that smoke test once it is built.
    remedy: Name one of imgbuild's probe modules, or a file of your own as `script`. With self_test, a package tests itself.
    source: dockerfiles/probes

  required-checks:
    finds: >-
      {% for end in loose_ends if end.kind == "check" %}
        {{ end.place }}: nothing in the stack defines the required check '{{ end.name }}'.
        {{ "Did you mean '%s'?" % end.nearest if end.nearest }}
      {% endfor %}
    reason: It would never run, so `promote` would refuse the image.
    remedy: Correct the name, or add a probe of that name.
    source: the stack's `required_checks`

  removed-checks:
    level: warn
    finds: >-
      {% for end in loose_ends if end.kind == "removed" %}
        {{ end.place }}: the check '{{ end.name }}' is required, but its component or probe was removed.
      {% endfor %}
    reason: It will not run, so `promote` will need --override.
    remedy: "To start the list anew, extend a stack of your own that sets `required_checks: null`."
    source: the stack's `required_checks`
