# What `lock` refuses to take from the package index, whoever asks for it.
barred:
  - names: [torch, torchvision, torchaudio, triton]
    reason: The index's build of it is for CUDA.
  - names: ["nvidia-*", "cuda-*", "cupy-cuda*"]
    except: [nvidia-ml-py, nvidia-modelopt]  # pure Python
    reason: It is part of the CUDA runtime.
  - names: [aiter]
    reason: That name belongs to an unrelated project; AMD's is amd-aiter.
