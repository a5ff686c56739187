# Copy to .github/workflows/. `uses: ./` suits this repository; elsewhere, name it: OWNER/reducer@REF.
name: nightly
on:
  schedule:
    - cron: '0 3 * * *'
jobs:
  model:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pip install onnxruntime
      - id: test
        run: python run_model.py model.onnx
      - id: shrink
        if: failure() && steps.test.outcome == 'failure'
        uses: ./
        with:
          input: model.onnx
          options: --releases onnxruntime
          budget: 900
      - if: always() && steps.shrink.outputs.bundle
        uses: actions/upload-artifact@v4
        with:
          name: crash-${{ steps.shrink.outputs.signature }}
          path: ${{ steps.shrink.outputs.bundle }}/repro.zip
