# Publishes the cudoc site to GitHub Pages.
# Once, in the repository's settings, under Pages, set the source to "GitHub Actions".
name: cudoc

on:
  push:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read

# A deployment that has begun is left to finish.
concurrency:
  group: pages
  cancel-in-progress: false

env:
  # cudoc is not on crates.io, so it is installed from its git repository.
  CUDOC_GIT: "@URL@"

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Find the newest cudoc
        id: cudoc
        run: |
          commit=$(git ls-remote "$CUDOC_GIT" HEAD | cut -f1)
          if [ -z "$commit" ]; then
            echo "::error::Set CUDOC_GIT in this workflow to the URL of cudoc's git repository."
            exit 1
          fi
          echo "commit=$commit" >> "$GITHUB_OUTPUT"

      # cudoc is compiled only when that commit changes.
      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/cudoc
          key: cudoc-${{ runner.os }}-${{ steps.cudoc.outputs.commit }}

      - name: Install cudoc
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          COMMIT: ${{ steps.cudoc.outputs.commit }}
        run: cargo install --locked --git "$CUDOC_GIT" --rev "$COMMIT" cudoc

      - run: cudoc build . -o "$RUNNER_TEMP/site"

      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
