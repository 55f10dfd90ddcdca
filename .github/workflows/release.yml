# Builds and tries the packages. A tag such as v1.1.0 also makes a draft release that holds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: portable
            run: packaging/portable.sh && tests/platforms/portable.sh
          - name: aarch64
            run: examples/demo.sh && tests/platforms/aarch64.sh
          - name: debian-12
            run: tests/platforms/debian.sh bookworm
          - name: debian-13
            run: tests/platforms/debian.sh trixie
          - name: tests
            run: .ci/run
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:12
      options: --privileged # For chroot, namespaces and FUSE.
    steps:
      - run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.run }}
      - if: matrix.name == 'portable'
        uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: The tag names the version that was built
        run: test -f "weightmill-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum weightmill-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag weightmill-* SHA256SUMS

  # Off until a maintainer has made this workflow a trusted publisher of the Python package, and
  # set the repository's variable PUBLISH_WHEEL to true.
  wheel:
    if: vars.PUBLISH_WHEEL == 'true'
    needs: draft
    runs-on: ubuntu-latest
    environment: wheel
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: dist/
      - run: rm dist/*.tar.gz # It is no source distribution.
      - uses: pypa/gh-action-pypi-publish@release/v1
