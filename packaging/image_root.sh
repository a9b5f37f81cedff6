#!/bin/sh
# Gathers the container image's whole file system. Usage: image_root.sh BINARY ROOT
set -eu
binary=$1 root=$2

install -D -s "$binary" "$root/usr/bin/drover"
libraries=$(ldd "$binary" | grep -o '/[^ ]*')
for path in $libraries /etc/ssl/certs/ca-certificates.crt /usr/lib/locale/C.utf8 /usr/share/zoneinfo; do
    cp -RL --parents "$path" "$root"
done
rm -rf "$root/usr/share/zoneinfo/right" "$root/usr/share/zoneinfo/posix" "$root/usr/share/zoneinfo/localtime"
echo 'drover:x:65532:65532::/:/sbin/nologin' >"$root/etc/passwd"
