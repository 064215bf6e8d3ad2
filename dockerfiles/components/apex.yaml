gpu_imports: [apex]
