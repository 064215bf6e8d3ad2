"""Writes the snapshot of the container that it runs in to stdout, as JSON."""

import json
import sys
from pathlib import Path

from .snapshot import VERIFIED_IN_IMAGE, Snapshot
from .sources import add_folder

snapshot = Snapshot()
add_folder(snapshot, "/", VERIFIED_IN_IMAGE, skip={"/dev", "/proc", "/sys", str(Path(__file__).parents[1])})
sys.stdout.write(json.dumps(snapshot, default=vars))
