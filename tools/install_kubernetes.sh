#!/bin/sh
# Makes sure that the servers for the end-to-end tests are on PATH, where `make` puts .tools/kube/bin.
set -eu
cd "$(dirname "$0")/.."

missing=
for program in etcd kube-apiserver kube-controller-manager kubectl kubeadm; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
[ -n "$missing" ] || exit 0

packages="etcd kubernetes-server=1.34 kubernetes-client=1.34"
for installer in micromamba mamba conda; do
    if command -v "$installer" >/dev/null; then
        echo "Installing from conda-forge into .tools/kube: $packages" >&2
        exec "$installer" create --quiet --yes --prefix "$PWD/.tools/kube" \
            --override-channels --channel conda-forge $packages
    fi
done

cat >&2 <<END
The end-to-end tests need these on PATH:$missing
Either install micromamba or conda and run make again, which gets them from conda-forge
($packages), or put etcd 3.5 and Kubernetes 1.30 or later on PATH yourself.
END
exit 1
