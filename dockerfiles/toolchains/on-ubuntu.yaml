about: what every base that comes from Ubuntu needs
hosts: ["http://archive.ubuntu.com/ubuntu/", "http://security.ubuntu.com/ubuntu/"]
# Ubuntu's own is too old to cache a compile with --offload-compress.
ccache: https://github.com/ccache/ccache/releases/download/v4.12.3/ccache-4.12.3-linux-x86_64.tar.xz
