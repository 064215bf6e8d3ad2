schema: 1
stacks:
  my-verl:
    extends: verl
    archs: [gfx950]
    pins: {vllm: pr/123, cupy-rocm: null}
    pip: [lm-eval]
    components:
      verl: {requires: [math-verify]}
  my-mbridge:
    extends: verl-bridge
    pins: {mbridge: 0.15.1}
  my-vime:
    extends: vime
    pins: {vllm: v0.21.0}
  my-miles:
    extends: miles
    archs: [gfx950]
    pip: [scipy]
