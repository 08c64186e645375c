#!/bin/sh
# npm run test:gpu: records the CUDA scenarios on this machine's GPU, and runs their tests on the new recordings.
set -e
command -v nvcc >/dev/null || {
  echo "test:gpu: nvcc was not found; install the CUDA toolkit, or add its bin folder to PATH" >&2
  exit 2
}
CUDA_RECORDINGS=$(mktemp -d)
export CUDA_RECORDINGS
trap 'rm -rf "$CUDA_RECORDINGS"' EXIT
node scripts/run-typescript.js tests/probe/record.ts "$CUDA_RECORDINGS"
node scripts/run-typescript.js tests/collectors/cuda/record.ts "$CUDA_RECORDINGS"
vitest run tests/collectors/cuda tests/collectors/pools tests/collectors/access tests/probe tests/capture/cuda \
  tests/analysis/gpu tests/analysis/pools tests/analysis/access tests/launch/cuda tests/launch/access tests/viewer/access
