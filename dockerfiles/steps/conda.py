"""conda.py PREFIX SPEC...: solves and installs with rattler, conda's own library."""

import asyncio
import os
import sys

import rattler  # type: ignore[import-not-found]
from common import mirrored


async def install(prefix: str, specs: list[str]) -> None:
    channel = mirrored(rattler.Channel("conda-forge").base_url)
    records = await rattler.solve([channel], specs, virtual_packages=rattler.VirtualPackage.detect())
    print("installing", *sorted(record.file_name for record in records))
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    sys.stdout.flush()
    os._exit(0)  # rattler's threads may crash Python as it shuts down
