#!/bin/sh
# Compiles the two operators, and with them a model that uses either into FOLDER/libmodel.so.
# usage: build.sh MODEL FOLDER [OPTION...]
set -eu
here=$(dirname "$0")
model=$1
out=$2
shift 2
mkdir -p "$out"

"${INGOT:-ingot}" header op >"$out/ingot_op.h"
for op in moving_average gap; do
  "${CC:-cc}" -O2 -fPIC -I"$out" -c "$here/$op.c" -o "$out/$op.o"
done
"${INGOT:-ingot}" compile "$model" -o "$out/libmodel.so" \
  --custom-op "$out/moving_average.o" --custom-op "$out/gap.o" "$@"
