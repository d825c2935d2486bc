name: Prepare
description: Installs the packages, and restores finished kernels, tools and cargo's work.

inputs:
  profiles:
    description: The profiles of 6.1 that the job boots, separated by spaces.
    default: ''

runs:
  using: composite
  steps:
    - id: system
      run: echo "codename=$(. /etc/os-release && echo "$VERSION_CODENAME")" >>"$GITHUB_OUTPUT"
      shell: sh
    # Before set-up, which compiles the runner.
    - uses: actions/cache@v5
      with:
        path: |
          /usr/local/cargo/registry
          target
        key: cargo-${{ steps.system.outputs.codename }}-${{ github.job }}-${{ hashFiles('Cargo.lock') }}
    - run: scripts/set-up test
      shell: sh
    # Debian moves these without any change in this repository.
    - id: key
      run: |
        dpkg-query --show gcc clang-19 binutils pahole libc6 >"$RUNNER_TEMP/versions"
        sha256sum "$(scripts/source-tarball 6.1)" "$(scripts/source-tarball 6.12)" >>"$RUNNER_TEMP/versions"
        echo "digest=$(sha256sum <"$RUNNER_TEMP/versions" | cut -c-16)-$FILES" >>"$GITHUB_OUTPUT"
      env:
        FILES: ${{ hashFiles('patches/**', 'kernel-config/**', 'vm/src/build/**', 'vm/src/host/arch.rs') }}
      shell: sh
    - if: contains(inputs.profiles, 'default')
      uses: actions/cache@v5
      with:
        path: |
          ${{ env.PERFSIEVE_CACHE }}/store/kernel-*
          ${{ env.PERFSIEVE_CACHE }}/store/perf-*
          ${{ env.PERFSIEVE_CACHE }}/store/selftest-*
        key: kernel-default-${{ steps.key.outputs.digest }}
    - if: contains(inputs.profiles, 'debug')
      uses: actions/cache@v5
      with:
        path: |
          ${{ env.PERFSIEVE_CACHE }}/store/kernel-*
          ${{ env.PERFSIEVE_CACHE }}/store/perf-*
        key: kernel-debug-${{ steps.key.outputs.digest }}
