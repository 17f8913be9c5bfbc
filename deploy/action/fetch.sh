#!/usr/bin/env bash
# Downloads the release that the GitHub Action's ref names, unless a podsane is on PATH. Only the server's word that there
# is no such archive leads to a build: any other failure fails the step.
set -euo pipefail

fail() { echo "podsane: error: $1" >&2 && exit 2; }
ask_for_build() { echo "missing=true" >>"$GITHUB_OUTPUT" && exit; }

if command -v podsane >/dev/null; then exit; fi
# An Action that is used by its path has neither.
[[ -n $ACTION_REPOSITORY && -n $ACTION_REF ]] || ask_for_build

case $(uname -s) in
  Linux) target=$(uname -m)-unknown-linux-gnu ;;
  Darwin) target=$(uname -m | sed s/arm64/aarch64/)-apple-darwin ;;
  *) fail "it runs on Linux and macOS only" ;;
esac
name=podsane-${ACTION_REF#v}-$target
url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/$name.tar.gz
# A branch's name may hold a slash, which no release's does.
[[ $name != */* ]] || ask_for_build

hash curl shasum || fail "the Action needs curl and shasum to download a release"
cd "$(mktemp -d "$RUNNER_TEMP/podsane-download.XXXXXX")"
download() { curl --silent --show-error --location --retry 3 --remote-name "$@"; }
status=$(download --write-out '%{http_code}' "$url") || fail "cannot download $url"
[[ $status != 404 ]] || ask_for_build
[[ $status == 200 ]] || fail "$url answered with status $status"
download --fail "$url.sha256" || fail "cannot download the checksum $url.sha256"
shasum -a 256 --check "$name.tar.gz.sha256" || fail "$url does not match its checksum"

mkdir -p "$RUNNER_TEMP/podsane/bin"
tar -xzf "$name.tar.gz" -C "$RUNNER_TEMP/podsane/bin" --strip-components 1 "$name/podsane"
