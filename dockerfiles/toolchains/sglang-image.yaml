about: SGLang's released ROCm images, one for each arch
prebuilt: true
hosts: ["http://archive.ubuntu.com/ubuntu/", "http://security.ubuntu.com/ubuntu/"]
# `any` is whichever version the base holds.
pins: {torch: any, aiter: any}
ccache: https://github.com/ccache/ccache/releases/download/v4.11.3/ccache-4.11.3-linux-x86_64.tar.xz
