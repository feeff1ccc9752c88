#!/bin/sh
# Installs asz with the given extras. The secret is an empty file unless the builder's PIP_CERT names one.
set -eu
if [ -s /run/secrets/pip_cert ]; then
  export PIP_CERT=/run/secrets/pip_cert
fi
# pip would only warn of a misspelt extra.
for extra in $(echo "$1" | tr , ' '); do
  sed -n '/^\[project.optional-dependencies]/,/^$/p' pyproject.toml | grep -qi "^$extra = " ||
    { echo "asz has no extra named $extra; docs/installing.md lists them" >&2; exit 1; }
done
exec pip install --no-cache-dir --timeout 120 --constraint constraints.txt ".[$1]"
