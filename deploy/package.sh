#!/usr/bin/env bash
# Adds the rest of a release to the folder that holds its archives: krew's manifest and archives, the chart, the
# Kubewarden module and its resources, and the image's binaries. Each names the place where the release publishes the
# others.
#
#   package.sh FOLDER VERSION REGISTRY REPOSITORY_URL
set -euo pipefail

(($# == 4)) || { echo "usage: package.sh FOLDER VERSION REGISTRY REPOSITORY_URL" >&2 && exit 2; }
version=$2 registry=$3 repository=$4
deploy=$(cd "$(dirname "$0")" && pwd)
cd "$1"

shasum -a 256 --check podsane-"$version"-*.tar.gz.sha256
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# krew refuses an archive that holds a link, as the usual archives do, so it gets archives of its own.
for archive in podsane-"$version"-*.tar.gz; do
  name=${archive%.tar.gz}
  tar -xzf "$archive" -C "$scratch" "$name/podsane" "$name/LICENSE"
  tar -czf "krew-$archive" -C "$scratch/$name" podsane LICENSE
done
"$deploy/krew/manifest.sh" "$repository/releases/download/v$version" krew-podsane-"$version"-*.tar.gz >podsane.yaml

for archive in podsane-"$version"-*-linux-gnu.tar.gz; do
  name=${archive%.tar.gz}
  if [[ $name == *-aarch64-* ]]; then binaries=image/binaries/arm64; else binaries=image/binaries/amd64; fi
  mkdir -p "$binaries"
  tar -xzf "$archive" -C "$binaries" --strip-components 1 "$name/podsane"
done

tar -xzf "$archive" --strip-components 2 "$name/policies/podsane-kubewarden.wasm"
for file in "$deploy"/kubewarden/*; do
  sed -E -e "s|registry\.example/podsane:v.*|$registry/policies/podsane:v$version|" -e "s/^version: .*/version: $version/" \
    "$file" >"kubewarden-${file##*/}"
done

chart=$scratch/chart
cp -R "$deploy/chart" "$chart"
sed "s|^  repository: podsane$|  repository: $registry/podsane|" "$deploy/chart/values.yaml" >"$chart/values.yaml"
helm package "$chart" --version "$version" --app-version "$version"
