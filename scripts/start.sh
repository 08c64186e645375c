#!/bin/sh
# `npm start`: builds, then runs tidemark with the arguments given, or profiles the example if there are none.
set -e
root=$PWD
npm run --silent build

if [ $# -gt 0 ]; then
  cd "${INIT_CWD:-.}"
  exec "$root/bin/tidemark" "$@"
fi

compiler=${CC:-cc}
if ! command -v "${compiler%% *}" >/dev/null; then
  echo "tidemark: $compiler was not found, so the example cannot be built; install gcc and g++, or set CC" >&2
  exit 2
fi
mkdir -p .cache
$compiler -O2 -g examples/peak.c -o .cache/peak
bin/tidemark run --raw --force -o peak.tidemark -- .cache/peak
exec bin/tidemark report peak.tidemark
