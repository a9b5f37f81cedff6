#!/bin/sh
# Installs those packages of packages.txt that are missing. Usage: install_packages.sh PURPOSE...
set -eu
cd "$(dirname "$0")/.."

wanted=$(for purpose in "$@"; do awk -v purpose="$purpose" '$1 == purpose { print $2 }' packages.txt; done)
if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so going on as if the equivalents of these were installed:" $wanted >&2
    exit 0
fi

installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr -s ', ' '\n')
missing=$(printf '%s\n' $wanted | grep -vxF "$installed" || true)
[ -n "$missing" ] || exit 0

as_root=
if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing. As root, run: apt-get install" $missing >&2
        exit 1
    fi
    as_root=sudo
fi
echo "Installing:" $missing >&2
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
