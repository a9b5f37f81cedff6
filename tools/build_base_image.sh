#!/bin/sh
# Makes a Debian 12 image from this machine's package mirror, so that the Containerfile builds with no registry.
# Usage: build_base_image.sh NAME
set -eu
name=$1
! buildah inspect --type image "$name" >/dev/null 2>&1 || exit 0

echo "Installing Debian into the image $name" >&2
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: bookworm" | head -n 1)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mmdebstrap --quiet --variant=minbase bookworm "$scratch/debian.tar" ${mirror:+"deb $mirror bookworm main"}
container=$(buildah from scratch)
buildah add --quiet "$container" "$scratch/debian.tar" /
buildah commit --quiet --rm "$container" "$name"
