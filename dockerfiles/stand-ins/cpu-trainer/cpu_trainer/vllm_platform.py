"""vLLM's own CPU platform, for a vLLM that was built without its extensions."""

from typing import TYPE_CHECKING

from vllm.platforms.cpu import CpuPlatform

if TYPE_CHECKING:
    from vllm.config import VllmConfig


class TorchPlatform(CpuPlatform):
    @classmethod
    def import_kernels(cls) -> None:
        """There are none."""

    def is_sleep_mode_available(self) -> bool:
        """verl asks for it. The CPU worker takes the calls, and frees nothing."""
        return True

    @classmethod
    def check_and_update_config(cls, vllm_config: "VllmConfig") -> None:
        super().check_and_update_config(vllm_config)
        vllm_config.parallel_config.worker_cls = "cpu_trainer.vllm_worker.TorchWorker"
        vllm_config.compilation_config.custom_ops = ["none"]  # each layer's plain torch instead
        if vllm_config.model_config:
            vllm_config.model_config.enable_sleep_mode = False  # its allocator needs a GPU
