# apt.sh install PACKAGE...
# apt.sh install-newer SUITES 'PACKAGE (>= VERSION)'...
# apt.sh unpack-newest SUITES FOLDER PACKAGE...
# apt.sh add-repository NAME KEY_URL URL SUITE COMPONENTS PREFERRED_ORIGIN
#
# Mirrors, credentials and package lists live in a temporary folder, so the layer keeps none of them.
# shellcheck shell=sh disable=SC1091
set -eu
. /steps/site.sh

DECLARED='# Declared by the toolchain.'

work=$(mktemp -d)
# A dead source's errors are shown only if this step fails. Otherwise they would pass for a later failure's cause.
trap '[ $? = 0 ] || [ ! -f "$work/dead.log" ] || cat "$work/dead.log"; rm -rf "$work"' EXIT
mkdir -p "$work/sources.d" "$work/lists/partial" "$work/archives/partial"

# Rewrites the URLs of its input. IMGBUILD_REWRITES has a "FROM TO" on each line, the longest FROM first.
mirrored() {
  awk 'BEGIN { count = split(ENVIRON["IMGBUILD_REWRITES"], pair, /[ \n]/) }
    { for (word = 1; word <= NF; word++)
        for (i = 1; i < count; i += 2)
          if (index($word, pair[i]) == 1) { $word = pair[i + 1] substr($word, length(pair[i]) + 1); break }
      print }'
}

{
  echo "Dir::Etc::SourceList \"$work/sources.list\"; Dir::Etc::SourceParts \"$work/sources.d\";"
  echo "Dir::State::Lists \"$work/lists\"; Dir::Cache \"$work\"; Dir::Log \"$work\";"
  echo 'Acquire::Retries "3"; APT::Sandbox::User "root"; Dpkg::Use-Pty "0";'
  [ -z "${SSL_CERT_FILE:-}" ] || echo "Acquire::https::CaInfo \"$SSL_CERT_FILE\";"
  [ -z "${IMGBUILD_APT_LOGINS:-}" ] || echo "Dir::Etc::netrc \"$work/auth.conf\";"
} >"$work/apt.conf"
printf '%s\n' "${IMGBUILD_APT_LOGINS:-}" >"$work/auth.conf"

apt_get() { DEBIAN_FRONTEND=noninteractive apt-get -c "$work/apt.conf" -q "$@"; }

mirror_sources() {
  for list in /etc/apt/sources.list.d/*; do
    [ ! -f "$list" ] || mirrored <"$list" >"$work/sources.d/${list##*/}"
  done
  [ ! -f /etc/apt/sources.list ] || mirrored </etc/apt/sources.list >"$work/sources.list"
}

is_prebuilt() { [ -f /opt/imgbuild/base.json ]; }

has_all() {
  for package; do
    [ "$(dpkg-query --show --showformat='${db:Status-Status}' -- "$package" 2>/dev/null)" = installed ] || return 1
  done
}

# Moves each source that the toolchain did not declare to a file of its own: a line of a .list, or a .sources paragraph.
split_sources() {
  mkdir "$work/split"
  for list in "$work/sources.list" "$work"/sources.d/*.list "$work"/sources.d/*.sources; do
    if [ ! -f "$list" ] || grep -qxF "$DECLARED" "$list"; then continue; fi
    awk -v stem="$work/split/${list##*/}-" -v kind="${list##*.}" 'BEGIN { if (kind == "sources") RS = "" }
      kind == "sources" || $1 == "deb" { print >(stem NR "." kind) }' "$list"
    : >"$list"
  done
}

# They are asked one at a time, because apt gives up on all of a host's sources once one refuses to connect.
drop_dead_sources() {
  split_sources
  for source in "$work"/split/*; do
    [ -f "$source" ] || continue
    if apt_get update --error-on=any --no-list-cleanup -o Dir::Etc::SourceList="$source" \
      -o Dir::Etc::SourceParts=/dev/null >"$work/one.log" 2>&1; then
      mv "$source" "$work/sources.d"
    else
      echo "Going on without one of the base's apt sources."
      sed -n '/^Err:/{N;p;}; /^E:/p' "$work/one.log" >>"$work/dead.log"
    fi
  done
}

# A prebuilt base may list a source that only its makers could reach.
update() {
  if is_prebuilt; then drop_dead_sources; fi
  apt_get update --error-on=any
  # With no source left, it is the network that is at fault.
  [ ! -f "$work/dead.log" ] || [ -n "$(apt_get indextargets)" ]
}

install() {
  # A declared repository may be there to replace what the base has.
  if is_prebuilt && ! grep -qsxF "$DECLARED" /etc/apt/sources.list.d/* && has_all "$@"; then
    echo "The base has $*."
    return
  fi
  mirror_sources
  update
  apt_get install --yes --no-install-recommends -- "$@"
}

# Other suites of the base's mirror, for this step alone.
add_suites() {
  mirror_sources
  release=$(. /etc/os-release && echo "$VERSION_CODENAME")
  # shellcheck disable=SC2016  # $(...) is apt's own format syntax
  mirror=$(apt_get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | head -n1)
  for suite in $1; do printf '%s\n' "$DECLARED" "deb $mirror $suite main"; done >"$work/sources.d/newer.list"
  update
}

# Takes from the other suites only what the base's own release cannot supply.
install_newer() {
  add_suites "$1"
  shift
  apt_get satisfy --yes --no-install-recommends --default-release="$release" --solver=3.0 --no-strict-pinning -- "$@"
}

# The files of the packages, without what they depend on.
unpack_newest() {
  add_suites "$1"
  folder=$2
  shift 2
  printf 'Package: *\nPin: release *\nPin-Priority: 500\n' >"$work/all-equal"
  (cd "$work/archives" && apt_get -o Dir::Etc::Preferences="$work/all-equal" download -- "$@")
  for deb in "$work"/archives/*.deb; do dpkg-deb --extract "$deb" "$folder"; done
}

add_repository() {
  /usr/lib/apt/apt-helper -c "$work/apt.conf" -qq download-file "$(echo "$2" | mirrored)" "$work/key"
  keyring=/etc/apt/keyrings/$1.gpg
  # apt tells an armoured key by its name.
  if grep -q 'BEGIN PGP PUBLIC KEY' "$work/key"; then keyring=/etc/apt/keyrings/$1.asc; fi
  mkdir -p /etc/apt/keyrings
  cp "$work/key" "$keyring"
  chmod 644 "$keyring"
  printf '%s\n' "$DECLARED" "deb [arch=amd64 signed-by=$keyring] $3 $4 $5" >"/etc/apt/sources.list.d/$1.list"
  [ -z "$6" ] || printf 'Package: *\nPin: release o=%s\nPin-Priority: 600\n' "$6" >"/etc/apt/preferences.d/$1.pref"
}

action=$1
shift
case $action in
install) install "$@" ;;
install-newer) install_newer "$@" ;;
unpack-newest) unpack_newest "$@" ;;
add-repository) add_repository "$@" ;;
esac
