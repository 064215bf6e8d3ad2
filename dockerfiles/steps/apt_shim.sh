#!/bin/sh
# Stands on PATH as apt's programs in a stack's own fragment, and gives them the site's mirrors and logins.
# The package lists name those mirrors, so they last for one RUN only, and are fetched when it first needs them.
# shellcheck disable=SC1091,SC2154  # apt.sh sets $work
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
LISTS=/run/apt-lists

# Without an action, it only makes its settings and defines its functions.
load_apt() { . /steps/apt.sh; }
load_apt none
echo "Dir::State::Lists \"$LISTS\";" >>"$work/apt.conf"
mirror_sources

case " $* " in
*" update "*) if is_prebuilt; then drop_dead_sources; fi ;;
*" clean "* | *" autoclean "* | *" remove "* | *" autoremove "* | *" purge "*) ;;
*) [ -d $LISTS/partial ] || update >&2 ;;
esac
DEBIAN_FRONTEND=noninteractive "${0##*/}" -c "$work/apt.conf" "$@"
