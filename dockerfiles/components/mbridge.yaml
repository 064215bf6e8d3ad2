gpu_imports: [mbridge]
