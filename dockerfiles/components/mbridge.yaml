repository: https://github.com/ISEEKYAN/mbridge.git
gpu_imports: [mbridge]
