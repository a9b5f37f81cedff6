#!/bin/sh
# Puts moto and botocore, with a Python of their own, into .tools/moto. Debian has no moto, and its
# botocore is older than some of the parameters that drover sends.
set -eu
cd "$(dirname "$0")/.."
[ ! -x .tools/moto/bin/moto_server ] || exit 0

packages="moto=5.1 flask flask-cors botocore pytest pyyaml"
for installer in micromamba mamba conda; do
    if command -v "$installer" >/dev/null; then
        echo "Installing from conda-forge into .tools/moto: $packages" >&2
        exec "$installer" create --quiet --yes --prefix "$PWD/.tools/moto" \
            --override-channels --channel conda-forge $packages
    fi
done
echo "These tests need micromamba or conda, to get from conda-forge: $packages" >&2
exit 1
