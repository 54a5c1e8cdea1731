# For a tag such as v0.2.0, builds a binary for each system and puts them into a draft release.
# They lack the feature `kafka`, which would tie them to the system's OpenSSL.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          # A binary needs at least the glibc that it was built with, so these are the oldest runners.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --target "$TARGET"
      - run: cargo +stable install --locked --path harness --target "$TARGET" --root installed

      - name: Try the binary
        run: |
          [[ $(installed/bin/dwellbench --version) == "dwellbench ${GITHUB_REF_NAME#v}" ]] ||
            { echo "the tag is not the version in Cargo.toml"; exit 1; }
          installed/bin/dwellbench run factory --devices 20 --out tried

      - name: Pack it
        run: |
          name=dwellbench-$GITHUB_REF_NAME-$TARGET
          mkdir "$name" packed
          cp installed/bin/* README.md LICENSE-* "$name"
          if [[ $RUNNER_OS == Windows ]]; then
            7z a "packed/$name.zip" "$name"
          else
            tar -czf "packed/$name.tar.gz" "$name"
          fi

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: packed

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          sha256sum dwellbench-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" dwellbench-* SHA256SUMS --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
