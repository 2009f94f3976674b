#!/bin/sh
# Compiles GPT-2 into a library that keeps its key-value cache, and links the generator with it.
# usage: build.sh MODEL.onnx FOLDER
set -eu
here=$(dirname "$0")
model=$1
out=$2
mkdir -p "$out"

# One entry reads the prompt and then makes the steps, so the length stays dynamic.
"${INGOT:-ingot}" compile "$model" -o "$out/libgpt2.so" \
  --state 'past_key_values.*=present.*' --dim batch=1 --dim sequence=1:16:1024

"${CC:-cc}" -O2 -I"$out" "$here/generate.c" "$here/bpe.c" -o "$out/generate" \
  -L"$out" -lgpt2 -Wl,-rpath,'$ORIGIN'
