# Binaries for machines without a compiler. The Linux ones are static.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
        - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
        - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
        - {target: x86_64-apple-darwin, runner: macos-15}
        - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
    - uses: actions/checkout@v4
    - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET"
    - if: runner.os == 'Linux'
      run: sudo apt-get update && sudo apt-get install -y musl-tools && echo TARGET_CC=musl-gcc >> "$GITHUB_ENV"
    - run: cargo +1.95 build --release --locked --target "$TARGET"
    - if: runner.os == 'Linux'
      run: file "target/$TARGET/release/rollscope" | grep -E 'static(ally|-pie) linked'
    - run: tar -czf "rollscope-$TARGET.tar.gz" LICENSE -C "target/$TARGET/release" rollscope
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.target }}
        path: rollscope-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/download-artifact@v4
      with: {merge-multiple: true}
    - run: sha256sum rollscope-*.tar.gz > SHA256SUMS
    - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes rollscope-*.tar.gz SHA256SUMS
      env:
        GH_TOKEN: ${{ github.token }}
