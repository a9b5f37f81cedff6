#!/bin/sh
# Packs the tree that `make install PREFIX=/usr DESTDIR=ROOT` left. Usage: build_deb.sh ROOT
set -eu
root=$(realpath "$1")
version=$("$root/usr/bin/drover" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)

strip "$root/usr/bin/drover"
gzip -9nf "$root/usr/share/man/man1/drover.1"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"

# dpkg-shlibdeps wants to be run in a source package.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/debian"
touch "$scratch/debian/control"
libraries=$(cd "$scratch" && dpkg-shlibdeps -O "$root/usr/bin/drover" 2>/dev/null | sed 's/^shlibs:Depends=//')
[ -n "$libraries" ]

mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: drover
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-drover maintainers} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: $libraries, ca-certificates, tzdata
Section: admin
Priority: optional
Description: manager of Kubernetes worker machines
 Creates, scales, replaces and repairs worker machines on AWS, Azure and any
 Cluster API provider, with or without a management cluster.
END
dpkg-deb --root-owner-group --build "$root" "drover_${version}_$architecture.deb"
