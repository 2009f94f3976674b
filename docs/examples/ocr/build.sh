#!/bin/sh
# Compiles one of PaddleOCR's text recognisers into a library, and links the ocr program with it.
# usage: build.sh MODEL FOLDER
set -eu
here=$(dirname "$0")
model=$1
out=$2
mkdir -p "$out"

# A recogniser declares the height that it was trained for: 32, or 48 since PP-OCRv3.
height=$("${INGOT:-ingot}" inspect "$model" |
  sed -n 's/^ *x .*\[[^,]*, 3, \([0-9][0-9]*\),.*/\1/p' | head -n 1)

# The width stays dynamic, and the code is tuned for the least one.
"${INGOT:-ingot}" compile "$model" -o "$out/librecogniser.so" \
  --shape "x=1,3,${height:-48},width" --dim width=320:320:8192

"${CC:-cc}" -O2 -I"$out" "$here/ocr.c" "$here/dictionary.c" -o "$out/ocr" \
  -L"$out" -lrecogniser -lpng -lm -Wl,-rpath,'$ORIGIN'
