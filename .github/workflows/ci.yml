name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # The real weights and pictures may not be distributed, so their tests skip. Seeded models test each family.
      GST_TORCH_SHARED: none
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Cache compiled objects, passed checks and test models
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/gst-torch
            ~/.cache/huggingface/hub
          key: ci-${{ hashFiles('environment.yml', 'environments/*.yml') }}-${{ github.sha }}
          restore-keys: ci-${{ hashFiles('environment.yml', 'environments/*.yml') }}-

      - run: .ci/run
