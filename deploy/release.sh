#!/usr/bin/env bash
# Builds dist/podsane-VERSION-TARGET.tar.gz for this machine, and its checksum beside it. DIST names another folder.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --package podsane
podsane=${CARGO_TARGET_DIR:-target}/release/podsane
version=$("$podsane" --version)
name=podsane-${version#podsane }-$(rustc --print host-tuple)
dist=${DIST:-dist}
stage=$dist/$name

rm -rf "$stage"
mkdir -p "$stage"/{completions,policies}
cp -R "$podsane" LICENSE ./*.md docs examples "$stage"
ln -s podsane "$stage/kubectl-podsane"
for build in component kubewarden; do
  "$podsane" export "$build" --output "$stage/policies/podsane-$build.wasm"
done
"$podsane" completions bash >"$stage/completions/podsane.bash"
"$podsane" completions fish >"$stage/completions/podsane.fish"
"$podsane" completions zsh >"$stage/completions/_podsane"
"$podsane" man "$stage/man"
checksums=$(cd "$stage" && find . -type f -exec shasum -a 256 {} + | sort -k 2)
echo "$checksums" >"$stage/SHA256SUMS"

cd "$dist"
tar -czf "$name.tar.gz" "$name"
shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256"
rm -r "$name"
echo "$dist/$name.tar.gz"
