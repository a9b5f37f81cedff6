#!/bin/sh
# Gathers the container image's whole file system. Usage: image_root.sh BINARY ROOT
set -eu
binary=$1 root=$2

install -D -s "$binary" "$root/usr/bin/drover"
libraries=$(ldd "$binary" | grep -o '/[^ ]*')
# The C library loads this converter only when it meets a manifest in UTF-16, so ldd does not list it.
gconv=$(dirname /usr/lib/*/gconv/UTF-16.so)
for path in $libraries "$gconv/UTF-16.so" "$gconv/gconv-modules" \
    /etc/ssl/certs/ca-certificates.crt /usr/lib/locale/C.utf8 /usr/share/zoneinfo; do
    cp -RL --parents "$path" "$root"
done
rm -rf "$root/usr/share/zoneinfo/right" "$root/usr/share/zoneinfo/posix" "$root/usr/share/zoneinfo/localtime"
# OpenSSL looks for the roots here. Without them, no cloud's endpoint would be trusted.
mkdir -p "$root/usr/lib/ssl"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
echo 'drover:x:65532:65532::/:/sbin/nologin' >"$root/etc/passwd"
