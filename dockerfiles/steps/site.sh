# Applies the site's settings to one build step. Every secret is optional.
# shellcheck shell=sh disable=SC1091

if [ -s /run/secrets/site ]; then . /run/secrets/site; fi
if [ -s /run/secrets/ca ]; then
  export SSL_CERT_FILE=/run/secrets/ca GIT_SSL_CAINFO=/run/secrets/ca PIP_CERT=/run/secrets/ca
fi
if [ -s /root/.netrc ]; then export NETRC=/root/.netrc; fi
