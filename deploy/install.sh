#!/bin/sh
# Installs asz with the given extras. The secret is an empty file unless the builder's PIP_CERT names one.
set -eu
if [ -s /run/secrets/pip_cert ]; then
  export PIP_CERT=/run/secrets/pip_cert
fi
exec pip install --no-cache-dir --timeout 120 --constraint constraints.txt ".[$1]"
