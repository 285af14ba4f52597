# A tag such as v0.2.0 publishes binaries, Debian packages and the chart as a release, and an image on ghcr.io.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the crate's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      # Built on Debian 12, the binary runs on any system with glibc 2.36 or later.
      - name: Build the binary and the package
        run: |
          mkdir dist
          docker run --rm --volume "$PWD:/src" --workdir /src rust:1.95-bookworm scripts/package '' dist
          tar -czf "dist/doorward-${GITHUB_REF_NAME#v}-linux-$ARCHITECTURE.tar.gz" \
            LICENSE README.md -C target/release doorward
      - run: sudo scripts/try-package dist/*.deb
      - name: Build, try and push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
          docker build --file deploy/Dockerfile --tag "$image" .
          docker run --rm --volume "$PWD/policies:/policies:ro" "$image" check /policies
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Name one image for both architectures, and point the chart at it
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          image="$repository:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          sed -i "s|^  repository: doorward$|  repository: $repository|" deploy/helm/doorward/values.yaml
          helm package deploy/helm/doorward --destination dist
      - name: Publish the release
        working-directory: dist
        run: |
          sums=$(sha256sum ./*)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" ./* --verify-tag --notes "See CHANGELOG.md."
