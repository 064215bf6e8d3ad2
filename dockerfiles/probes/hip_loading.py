"""Has the HIP runtime load one library's kernels. It runs in a process that has null_gpu.c preloaded.

Kernels are looked up in modules, and not by their host stubs. Both go through the same loader, but the runtime aborts
at the first stub whose kernel is absent.
"""

import ctypes
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass

_RUNTIME = re.compile(r"/\S*/libamdhip64[\w.-]*\.so[\w.-]*")
_ON_KERNEL = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_char_p)
_process = ctypes.CDLL(None)
_process.dlopen.restype = c_void_p
_process.dlerror.restype = c_char_p


class HipError(Exception):
    pass


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("base", c_void_p), ("name", c_char_p), ("address", c_void_p))


@dataclass(frozen=True)
class Module:
    """The GPU code of one source file."""

    bundle: int  # its address
    kernels: list[str]


def find_runtime(library: str) -> str | None:
    """The one that is loaded already, as torch's own is, or else the one that the library would bring."""
    with open("/proc/self/maps", errors="replace") as maps:  # noqa: PTH123
        found = _RUNTIME.search(maps.read())
    found = found or _RUNTIME.search(subprocess.run(["ldd", library], capture_output=True, text=True).stdout)
    return found and found[0]


def model_was_asked_for() -> bool:
    return bool(c_int.in_dll(_process, "null_gpu_state").value)


def open_library(library: str) -> list[Module]:
    """Raises OSError if the dynamic loader refuses it."""
    by_stub: dict[int, tuple[int, bytes]] = {}

    # Several source files may instantiate one template. The runtime takes the kernel from the first.
    @_ON_KERNEL  # type: ignore[untyped-decorator]
    def on_kernel(bundle: int, stub: int, name: bytes) -> None:
        by_stub.setdefault(stub, (bundle, name))

    listener = c_void_p.in_dll(_process, "null_gpu_on_kernel")
    listener.value = ctypes.cast(on_kernel, c_void_p).value
    # Lazily, which ctypes does not offer: its package may load what it calls only later.
    opened = _process.dlopen(os.fsencode(library), os.RTLD_LAZY)
    listener.value = None
    if not opened:
        raise OSError(_process.dlerror().decode(errors="replace").removeprefix(f"{library}: "))
    by_bundle = defaultdict(list)
    for bundle, name in by_stub.values():
        by_bundle[bundle].append(name.decode())
    return [Module(bundle, names) for bundle, names in by_bundle.items() if _lies_in(library, bundle)]


def _lies_in(library: str, address: int) -> bool:
    """The libraries that it links register their kernels too."""
    _process.dladdr(c_void_p(address), byref(info := _SymbolInfo()))
    return bool(info.file == os.fsencode(library))


class Runtime:
    def __init__(self, path: str) -> None:
        self._hip = ctypes.CDLL(path)
        self._hip.hipGetErrorString.restype = c_char_p

    def start(self) -> None:
        self._call("hipGetDeviceCount", byref(c_int()))

    def load_own_kernels(self) -> None:
        """Filling memory takes a kernel that the runtime compiles for itself."""
        self._call("hipMalloc", byref(memory := c_void_p()), c_size_t(4096))
        self._call("hipMemset", memory, 0, c_size_t(4096))
        self._call("hipDeviceSynchronize")

    def absent_kernels(self, module: Module) -> Iterator[str]:
        """Raises HipError if the module does not load at all."""
        self._call("hipModuleLoadData", byref(loaded := c_void_p()), c_void_p(module.bundle))
        for name in module.kernels:
            if self._hip.hipModuleGetFunction(byref(c_void_p()), loaded, name.encode()):
                yield name
        self._call("hipModuleUnload", loaded)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._hip, function)(*arguments):
            raise HipError(self._hip.hipGetErrorString(status).decode())
