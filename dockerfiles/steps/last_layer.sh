# last_layer.sh COMMAND...: runs a RUN of a stack's own fragment with the site's settings, as any user.
# shellcheck shell=sh disable=SC1091
. /steps/site.sh
if [ -s /run/secrets/ca ]; then export REQUESTS_CA_BUNDLE=/run/secrets/ca CURL_CA_BUNDLE=/run/secrets/ca; fi
if [ -s /run/secrets/netrc ]; then export NETRC=/run/secrets/netrc; fi
# apt's shim reads these anew. Here a plain `env >FILE` would put every password into the image.
unset IMGBUILD_APT_LOGINS IMGBUILD_REWRITES
export PATH="/steps/shims:$PATH"
exec "$@"
