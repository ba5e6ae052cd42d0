      # An action can be named directly only if it lives on GitHub.
      - name: Fetch cudoc
        env:
          CUDOC_GIT: "@URL@"
          CUDOC_VERSION: "@VERSION@"
        run: |
          git init --quiet .cudoc
          git -C .cudoc fetch --depth 1 "$CUDOC_GIT" "$CUDOC_VERSION"
          git -C .cudoc checkout --quiet FETCH_HEAD

      - uses: ./.cudoc/.github/actions/cudoc
