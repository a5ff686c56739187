# Copy to .github/workflows/. `uses: ./` suits this repository; elsewhere, name it: OWNER/reducer@REF.
name: nightly
on:
  schedule:
    - cron: '0 3 * * *'
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # --git needs the history.
      - run: ./ci/build.sh
      - id: test
        uses: ./
        with:
          command: make test
          options: --git . --old ${{ vars.LAST_GREEN }} --build ./ci/build.sh
          budget: 3000
      - if: always() && steps.test.outputs.culprit
        env:
          CULPRIT: ${{ steps.test.outputs.culprit }}
        run: git show --stat "$CULPRIT"
      # A later job can go on from the whole bundle. Where artifacts are public, upload only its repro.zip.
      - if: always() && steps.test.outputs.bundle
        uses: actions/upload-artifact@v4
        with:
          name: crash-${{ steps.test.outputs.signature }}
          path: ${{ steps.test.outputs.bundle }}
          include-hidden-files: true
