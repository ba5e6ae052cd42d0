# On a tag, builds a wheel and an archive for each platform, and attaches them to a GitHub release.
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
          # manylinux2014 has glibc 2.17.
          - { runner: ubuntu-24.04, manylinux: "2014" }
          - { runner: ubuntu-24.04-arm, manylinux: "2014" }
          - { runner: macos-15-intel }
          - { runner: macos-15 }
          - { runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the version, to which `cudoc init` pins
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: src/python
          manylinux: ${{ matrix.manylinux }}
          args: --release --locked --strip --out wheels
      - name: Try the wheel, and put its binary into an archive
        run: |
          mkdir dist
          cp src/python/wheels/*.whl dist
          python -m pip install dist/*.whl
          cudoc build examples -o "$RUNNER_TEMP/site"
          python -m zipfile --extract dist/*.whl unpacked
          cd unpacked/*.data/scripts
          chmod +x cudoc*
          cp ../../../LICENSE-* .
          tar -czf "../../../dist/cudoc-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -- *
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
