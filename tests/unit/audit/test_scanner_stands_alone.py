import ast
import subprocess
import sys
from pathlib import Path

from imgbuild.audit import scan

SCANNER = Path(scan.__file__).parent


def test_the_scanner_suits_an_images_own_python():
    """Else every audit would still work, but by the slow export."""
    for source in SCANNER.glob("*.py"):
        ast.parse(source.read_text(), feature_version=(3, 10))
    bare_python = [sys.executable, "-ESB", "-c", "import scan.sources"]
    assert subprocess.run(bare_python, cwd=SCANNER.parent).returncode == 0
