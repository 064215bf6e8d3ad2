# shellcheck shell=bash
test -d /etc/team
