#!/bin/sh
# Unpacks the distribution's cloud-init into .tools/cloud-init. Installing the package would make
# it configure this machine at the next boot.
set -eu
cd "$(dirname "$0")/.."
tools/install_packages.sh cloud-init
target=$PWD/.tools/cloud-init
[ ! -x "$target/cloud-init-schema" ] || exit 0

echo "Unpacking cloud-init into .tools/cloud-init" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Package lists of its own, as the machine may have none and only root can fetch those.
mkdir -p lists/partial "$target"
apt="apt-get -qq -o Dir::State::Lists=$scratch/lists -o Dir::Cache=$scratch -o APT::Sandbox::User=$(id -un)"
$apt update
$apt download cloud-init
dpkg-deb --extract cloud-init_*.deb "$target"

# `cloud-init schema` is the one command that is safe to run outside a scratch root.
cat >"$target/cloud-init-schema" <<'END'
#!/bin/sh
here=$(dirname "$0")
PYTHONPATH=$here/usr/lib/python3/dist-packages exec /usr/bin/python3 "$here/usr/bin/cloud-init" schema "$@"
END
chmod +x "$target/cloud-init-schema"
