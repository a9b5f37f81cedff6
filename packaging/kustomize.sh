#!/bin/sh
# Writes a Kustomize folder from `drover install --print`. Usage: kustomize.sh BINARY FOLDER [OPTION...]
set -eu
binary=$1 folder=$2
shift 2

objects=$("$binary" install --print "$@")
mkdir -p "$folder"
printf '%s\n' "$objects" >"$folder/drover.yaml"
cat >"$folder/kustomization.yaml" <<END
# Generated. Put your own changes in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [drover.yaml]
END
