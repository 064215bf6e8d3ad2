distribution: cupy-rocm-7-0
gpu_imports: [cupy]
