name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Check that the tag is the version in pyproject.toml
        run: |
          version=$(python -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"]["version"])')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but pyproject.toml has version $version."
            exit 1
          fi
      - name: Take the notes from the changelog
        run: |
          version=${GITHUB_REF_NAME#v}
          heading="^## ${version//./\\.} \([0-9]{4}-[0-9]{2}-[0-9]{2}\)$"
          mkdir -p dist
          sed -En "/$heading/,/^## /{/^## /!p}" CHANGELOG.md > dist/notes.md
          if ! grep -q . dist/notes.md; then
            echo "::error::CHANGELOG.md has no notes under a heading '## $version (YYYY-MM-DD)'."
            exit 1
          fi
      - name: Build the wheel
        run: python -m pip wheel --no-deps --wheel-dir dist .
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  test:
    needs: build
    uses: ./.github/workflows/test.yml

  # The only job that may write. It runs none of the repository's code.
  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/*.whl --verify-tag --title "$GITHUB_REF_NAME" --notes-file dist/notes.md
