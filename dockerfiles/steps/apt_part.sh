# apt_part.sh PARTS PACKAGE...: installs the first of so many equal parts of what these packages still need.
# shellcheck shell=sh disable=SC1091,SC2154  # apt.sh sets $work
set -eu
parts=$1
shift
load_apt() { . /steps/apt.sh; }
load_apt none
mirror_sources
update

# Each line is 'URL' NAME_VERSION_ARCH.deb BYTES HASH, and comes after those of the packages that it depends on.
apt_get install --yes --no-install-recommends --print-uris -- "$@" >"$work/needed"
awk -v parts="$parts" '$2 ~ /\.deb$/ { split($2, word, "_"); name[++count] = word[1]; total += bytes[count] = $3 }
  END { for (i = 1; i <= count && taken + bytes[i] / 2 <= total / parts; i++) { print name[i]; taken += bytes[i] } }' \
  "$work/needed" >"$work/part"
# shellcheck disable=SC2046  # a package's name is one word
apt_get install --yes --no-install-recommends --mark-auto -- $(cat "$work/part")
