# Keeps the cudoc site in one folder of a Pages site that is served from a branch.
name: cudoc

on:
  push:
    branches: [main, master]
  workflow_dispatch:

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  publish:
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/checkout@v6
        with:
          ref: "@BRANCH@"
          path: .pages

      - uses: @CUDOC@
        with:
          output: ".pages/@FOLDER@"

      - name: Push what changed
        working-directory: .pages
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add --all --force "@FOLDER@"
          if ! git diff --cached --quiet; then
            git commit --quiet --message "Update the cudoc site for $GITHUB_SHA"
            git pull --rebase
            git push
          fi
