#!/usr/bin/env bash
# download: takes the binary of the release $VERSION. Where there is none, outputs `sources`, a key for the cache.
# compile:  builds the sources that this action came with.
set -euo pipefail
home=$RUNNER_TEMP/cudoc
sources=$(cd "$(dirname "$0")/../../.." && pwd)

case $1 in
  download)
    mkdir -p "$home/bin"
    echo "$home/bin" >>"$GITHUB_PATH"
    cd "$home/bin"
    url=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$VERSION/cudoc-$RUNNER_OS-$RUNNER_ARCH.tar.gz
    if [ -n "$REPOSITORY" ] && curl --fail --silent --location --retry 3 --output ../cudoc.tar.gz "$url"; then
      tar -xzf ../cudoc.tar.gz
    else
      cd "$sources"
      key=$(find Cargo.toml Cargo.lock src themes -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
      echo "sources=$key" >>"$GITHUB_OUTPUT"
    fi
    ;;
  compile)
    # From there, the user's own rust-toolchain.toml has no say.
    cd "$home"
    cargo install --locked --path "$sources" --root . --target-dir target
    ;;
esac
