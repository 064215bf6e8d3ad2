"""Plugins that let verl and vLLM train with a CPU standing in for the GPU. For tests only."""


def vllm_platform_name() -> str:
    """vLLM asks for this while it is still being imported, so the class is named and not loaded."""
    return "cpu_trainer.vllm_platform.TorchPlatform"
