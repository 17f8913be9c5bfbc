name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        include:
          # A binary may need the glibc that it was built with. Debian 12's is older than the runners', and is the image's.
          - {runner: ubuntu-24.04, container: "rust:1.95.0-bookworm"}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95.0-bookworm"}
          - {runner: macos-26, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install
      - run: deploy/release.sh
      - name: Check that the tag is the crate's version
        run: ls dist/podsane-"${GITHUB_REF_NAME#v}"-*.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - uses: kubewarden/github-actions/kwctl-installer@v7.0.1
      - name: Name the registry, which takes no capitals, and the version
        run: printf '%s\n' "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - run: deploy/package.sh dist "$VERSION" "$REGISTRY" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Sign in to the registry
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Push the image
        run: |
          docker buildx create --use
          docker buildx build . --file deploy/Dockerfile --build-context build=dist/image \
            --platform linux/amd64,linux/arm64 --tag "$REGISTRY/podsane:$VERSION" --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: helm push "dist/podsane-$VERSION.tgz" "oci://$REGISTRY/charts"
      - run: kwctl push dist/podsane-kubewarden.wasm "registry://$REGISTRY/policies/podsane:v$VERSION"
      # Last, so that no release names something that is not there.
      - run: find dist -maxdepth 1 -type f -exec gh release create "$GITHUB_REF_NAME" --generate-notes {} +
