#!/bin/sh
# Compiles a sentence encoder into a library, and links the search program with it.
# usage: build.sh MODEL.onnx FOLDER
set -eu
here=$(dirname "$0")
model=$1
out=$2
mkdir -p "$out"

# The batch is fixed. The length stays dynamic, and the code is tuned for 16 tokens.
"${INGOT:-ingot}" compile "$model" -o "$out/libminilm.so" \
  --dim batch_size=1 --dim sequence_length=1:16:512

"${CC:-cc}" -O2 -I"$out" "$here/search.c" "$here/wordpiece.c" -o "$out/search" \
  -L"$out" -lminilm -lm -Wl,-rpath,'$ORIGIN'
