#!/usr/bin/env bash
# Builds podsane for the GitHub Action, when neither a release nor the cache has it.
set -euo pipefail

cd "$GITHUB_ACTION_PATH"
rustup toolchain install
cargo install --locked --force --path host --root "$RUNNER_TEMP/podsane"
