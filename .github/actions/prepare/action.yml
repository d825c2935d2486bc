name: Prepare
description: Installs the packages, and restores finished kernels, tools and cargo's work.

inputs:
  profiles:
    description: The kernel profiles that the job boots, separated by spaces.
    required: true

runs:
  using: composite
  steps:
    - run: scripts/set-up
      shell: sh
    # Debian moves these without any change in this repository. Not every job installs 6.12.
    - id: key
      run: |
        dpkg-query --show linux-source-6.1 gcc-12 clang-19 binutils pahole >"$RUNNER_TEMP/versions"
        apt-cache show --no-all-versions linux-source-6.12 | grep ^Version: >>"$RUNNER_TEMP/versions"
        echo "digest=$(sha256sum <"$RUNNER_TEMP/versions" | cut -c-16)-$FILES" >>"$GITHUB_OUTPUT"
      env:
        FILES: ${{ hashFiles('patches/**', 'kernel-config/**', 'vm/src/kernel/**', 'vm/src/tree/**', 'vm/src/userspace/**') }}
      shell: sh
    - if: contains(inputs.profiles, 'default')
      uses: actions/cache@v4
      with:
        path: |
          ${{ env.PERFSIEVE_CACHE }}/store/kernel-*
          ${{ env.PERFSIEVE_CACHE }}/store/perf-*
          ${{ env.PERFSIEVE_CACHE }}/store/selftest-*
        key: kernel-default-${{ steps.key.outputs.digest }}
    - if: contains(inputs.profiles, 'debug')
      uses: actions/cache@v4
      with:
        path: |
          ${{ env.PERFSIEVE_CACHE }}/store/kernel-*
          ${{ env.PERFSIEVE_CACHE }}/store/perf-*
        key: kernel-debug-${{ steps.key.outputs.digest }}
    - uses: actions/cache@v4
      with:
        path: |
          /usr/local/cargo/registry
          target
        key: cargo-${{ github.job }}-${{ hashFiles('Cargo.lock') }}
