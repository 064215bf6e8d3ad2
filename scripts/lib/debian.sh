# Unpacks Debian packages into a folder, from the host's own mirror. Installs nothing on the host.
# shellcheck shell=bash

debian_mirror() {
  # shellcheck disable=SC2016  # $(...) is apt's own format syntax
  apt-get indextargets --no-release-info --format '$(REPO_URI)' 2>/dev/null | grep -m1 '/debian/$' ||
    die "this host's apt sources name no Debian mirror. Install Docker with buildx, then run this again."
}

host_release() { (. /etc/os-release && echo "$VERSION_CODENAME"); }

# unpack_debs RELEASE KEYRING FOLDER PACKAGE...
unpack_debs() {
  local release=$1 keyring=$2 folder=$3 state mirror deb
  shift 3
  mirror=$(debian_mirror)
  state=$(mktemp -d)
  mkdir -p "$state/lists/partial" "$state/debs" "$folder"
  echo "deb [signed-by=$keyring] $mirror $release main" >"$state/sources.list"
  # A mirror may be a signed snapshot that is past its date; the signature is still checked.
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
    -o Acquire::Check-Valid-Until=false -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update --error-on=any >&2
  (cd "$state/debs" && "${apt[@]}" download "$@" >&2)
  for deb in "$state"/debs/*.deb; do dpkg -x "$deb" "$folder"; done
  rm -rf "$state"
}

# unpack_once RELEASE FOLDER PACKAGE...
unpack_once() {
  local release=$1 folder=$2
  shift 2
  local stamp="$folder/.unpacked-$1"
  [ -e "$stamp" ] && return
  unpack_debs "$release" /usr/share/keyrings/debian-archive-keyring.gpg "$folder" "$@"
  touch "$stamp"
}
