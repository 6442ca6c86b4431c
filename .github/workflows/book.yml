name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      OWA_DATA: /tmp/uci
      REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: /tmp/uci
          key: uci-${{ hashFiles('owa_lib/datasets/uci.py') }}
      - name: Link the book to this repository and to Binder
        run: >
          yq -i '.repository.url = env(REPOSITORY) | .repository.branch = "main"
          | .html.use_repository_button = true
          | .launch_buttons.binderhub_url = "https://mybinder.org"
          | .launch_buttons.notebook_interface = "jupyterlab"' _config.yml
      - run: make data
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
