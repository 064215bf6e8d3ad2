"""Primus hands torchtitan the tokenizer's folder that the probe puts in its config. This is the published parser."""

import subprocess
import sys

import pytest
import yaml
from uv import find_uv_bin

from probes.primus_pretrain import with_tokenizer

pytestmark = pytest.mark.extended

# The packages' own __init__.py files would load torch.
PARSE = """
import sys, types
for name in ("torchtitan", "torchtitan.config"):
    sys.modules[name] = module = types.ModuleType(name)
    module.__path__ = [name.replace(".", "/")]
from torchtitan.config.manager import ConfigManager
print(ConfigManager().parse_args(sys.argv[1:]).model.hf_assets_path)
"""


def test_torchtitan_takes_the_folder_under_the_probes_key(tmp_path):
    site = tmp_path / "site"
    uv = [find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, "--target", site]
    subprocess.run([*uv, "--no-deps", "--python-version=3.12", "torchtitan==0.2.0"], check=True)
    subprocess.run([*uv, "tyro"], check=True)
    config = tmp_path / "config.yaml"
    config.write_text("modules: {pre_trainer: {overrides: {}}}")
    written = yaml.safe_load(with_tokenizer(config, tmp_path, site).read_text())["modules"]["pre_trainer"]["overrides"]
    flags = [f"--{section}.{key}={value}" for section, keys in written.items() for key, value in keys.items()]
    parsed = subprocess.check_output([sys.executable, "-c", PARSE, *flags], cwd=site, text=True)
    assert parsed.splitlines()[-1] == str(tmp_path)
