#!/bin/sh
# Builds the worker image that `make boot-test` boots, in .tools/guest: this machine's Debian release with cloud-init
# and containerd, the kubelet and kubeadm on PATH, and the files of tests/boot/guest.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin
target=$PWD/.tools/guest
packages="linux-image-cloud-amd64 systemd-sysv udev dbus cloud-init containerd containernetworking-plugins iptables
    iproute2 busybox-static"

fail() {
    echo "$*" >&2
    exit 1
}

. /etc/os-release
[ "$ID $(uname -m)" = "debian x86_64" ] || fail "The guest can be built only on Debian for x86-64."
kubelet=$(command -v kubelet) && kubeadm=$(command -v kubeadm) || fail "The guest needs kubelet and kubeadm on PATH."
mkdir -p "$target"

debian=$target/debian-$(echo "$VERSION_CODENAME" $packages | cksum | cut -d ' ' -f 1).tar
if [ ! -f "$debian" ]; then
    echo "Installing Debian into .tools/guest" >&2
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $VERSION_CODENAME" | head -n 1)
    rm -f "$target"/debian-*.tar
    mmdebstrap --quiet --variant=minbase --format=tar --include="$(echo $packages)" \
        "$VERSION_CODENAME" "$target/partial.tar" "deb $mirror $VERSION_CODENAME main"
    mv "$target/partial.tar" "$debian"
fi

inputs=$(find tools/build_guest.sh tests/boot/guest "$kubelet" "$kubeadm" -type f,l | sort | xargs cksum; echo "$debian")
[ ! -f "$target/inputs" ] || [ "$inputs" != "$(cat "$target/inputs")" ] || exit 0

# Only root could give the files their owners.
[ -n "${FAKEROOTKEY:-}" ] || exec fakeroot tools/build_guest.sh

echo "Making the disk in .tools/guest" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root
mkdir -p "$root" "$scratch/layer/bin"
tar -C "$root" -xf "$debian"
cp -R tests/boot/guest/. "$root"
cp "$kubelet" "$kubeadm" "$root/usr/bin"
: >"$root/etc/resolv.conf" # It is this machine's.
mkdir -p "$root/etc/kubernetes/manifests" # Or the kubelet complains every second.
systemctl --quiet --root="$root" enable systemd-networkd

# One container image, in the format of `docker save`, serves as sandbox and as workload.
cd "$scratch"
cp "$root/bin/busybox" layer/bin
tar -C layer -cf layer.tar bin
cat >config.json <<END
{"architecture": "amd64", "os": "linux", "config": {"Cmd": ["/bin/busybox", "sleep", "86400"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -d ' ' -f 1)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["localhost/busybox:test"], "Layers": ["layer.tar"]}]' >manifest.json
tar -cf "$root/opt/busybox.tar" manifest.json config.json layer.tar

rm -f "$target/inputs" "$target/disk.img"
cp "$root"/boot/vmlinuz-* "$target/vmlinuz"
cp "$root"/boot/initrd.img-* "$target/initrd.img"
mkfs.ext4 -q -d "$root" "$target/disk.img" 4G >/dev/null
echo "$inputs" >"$target/inputs"
