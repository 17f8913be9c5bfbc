#!/usr/bin/env bash
# Builds podsane for the GitHub Action, unless one is on PATH or came from the cache.
set -euo pipefail

root=$RUNNER_TEMP/podsane
if ! command -v podsane >/dev/null && [[ ! -x $root/bin/podsane ]]; then
  cd "$GITHUB_ACTION_PATH"
  rustup toolchain install
  cargo install --locked --path host --root "$root"
  echo "built=true" >>"$GITHUB_OUTPUT"
fi
