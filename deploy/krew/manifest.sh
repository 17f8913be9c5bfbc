#!/usr/bin/env bash
# Prints the krew manifest for the archives that package.sh makes for krew, which will be served under one URL.
#
#   manifest.sh BASE_URL ARCHIVE...
set -euo pipefail

base_url=${1:?usage: manifest.sh BASE_URL ARCHIVE...}
first=$(basename "${2:?usage: manifest.sh BASE_URL ARCHIVE...}")
shift
[[ $first =~ ^krew-podsane-(.+)-(x86_64|aarch64)- ]] || { echo "$first is not an archive for krew" >&2; exit 1; }
sed -e '/^#/d' -e "s/VERSION/${BASH_REMATCH[1]}/" "$(dirname "$0")/podsane.yaml"

for archive in "$@"; do
  name=$(basename "$archive" .tar.gz)
  if [[ $name == *-darwin ]]; then os=darwin; else os=linux; fi
  if [[ $name == *-aarch64-* ]]; then arch=arm64; else arch=amd64; fi
  checksum=$(shasum -a 256 "$archive")
  cat <<YAML
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: $base_url/$name.tar.gz
    sha256: ${checksum%% *}
    bin: podsane
YAML
done
