"""A stand-in for verl's build."""

from pathlib import Path

from setuptools import setup

setup(
    name="verl",
    version=Path("verl/version/version").read_text().strip(),
    packages=["verl"],
    install_requires=["numpy<2.0.0", "ray[default]>=2.41.0", "tensordict>=0.8.0,<=0.10.0,!=0.9.0", "transformers"],
    extras_require={"sglang": ["torch==2.9.1"], "vllm": ["vllm<=0.12.0"]},
)
