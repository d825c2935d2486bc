name: Prepare
description: Installs the packages, and restores finished kernels and cargo's work.

inputs:
  profile:
    description: The kernel profile that the job boots.
    required: true

runs:
  using: composite
  steps:
    - run: scripts/set-up
      shell: sh
    # Debian moves these without any change in this repository.
    - id: packages
      run: echo "digest=$(dpkg-query --show linux-source-6.1 gcc-12 binutils pahole | sha256sum | cut -c-16)" >>"$GITHUB_OUTPUT"
      shell: sh
    - uses: actions/cache@v4
      with:
        path: |
          ${{ env.PERFSIEVE_CACHE }}/store/kernel-*
          ${{ env.PERFSIEVE_CACHE }}/store/perf-*
        key: kernel-${{ inputs.profile }}-${{ steps.packages.outputs.digest }}-${{ hashFiles('patches/**', 'kernel-config/**') }}
    - uses: actions/cache@v4
      with:
        path: |
          /usr/local/cargo/registry
          target
        key: cargo-${{ github.job }}-${{ hashFiles('Cargo.lock') }}
