# Makes a stand-in for a ROCm torch out of conda-forge's CPU build. Extensions compile, link and import against it.
# Nothing can run on a GPU through it.
# shellcheck shell=bash
set -euo pipefail

site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
conda_site=/opt/conda${site#/opt/venv}

# Only torch is taken from conda's Python packages, so that the lock decides all the others.
ln -s "$conda_site"/{torch,torchgen,functorch,torchvision,torch-*.dist-info,torchvision-*.dist-info} "$site"
# The Triton of torch 2.9. Its makers' wheel holds the AMD back end too, and 400 MB that nothing here needs.
pip install --quiet --no-cache-dir --no-deps --disable-pip-version-check triton==3.5.1
rm -r "$site"/triton/backends/nvidia/{bin,include,lib}
strip "$site"/triton/_C/libtriton.so

# torch's GPU headers include those of the math libraries, which themselves would take gigabytes.
sh /steps/apt.sh unpack-newest "sid experimental" /tmp/math \
  lib{hipblas,hipblas-common,hipblaslt,hipcub,hipsolver,hipsparse,rocblas,rocm-core,rocprim,rocthrust}-dev
mkdir -p /opt/rocm/{bin,lib}
mv /tmp/math/usr/include /opt/rocm/include
rm -r /tmp/math
ln -s /usr/lib/x86_64-linux-gnu/libamdhip64.so /opt/rocm/lib/
install /files/{hipcc,hipconfig} /opt/rocm/bin/

/opt/conda/bin/python -B /files/overlay.py "$(hipconfig --version)"
