name: cudoc
description: Puts cudoc on the PATH, in the version that `uses` names, and builds a CUDA tree's site.

inputs:
  path:
    description: The tree to read.
    default: .
  output:
    description: The folder to write, which may lie inside another site. With none, cudoc is only installed.
    default: ""

runs:
  using: composite
  steps:
    - name: Look for a release
      id: release
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/install.sh" download

    - if: steps.release.outputs.sources
      id: cache
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/cudoc/bin
        key: cudoc-${{ runner.os }}-${{ runner.arch }}-${{ steps.release.outputs.sources }}

    - name: Compile cudoc
      if: steps.release.outputs.sources && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh" compile

    - name: Build the site
      if: inputs.output
      shell: bash
      env:
        TREE: ${{ inputs.path }}
        OUTPUT: ${{ inputs.output }}
      run: cudoc build --output="$OUTPUT" -- "$TREE"
