from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def compiled(output_of):
    return output_of(Path(__file__).with_name("compile.sh"))
