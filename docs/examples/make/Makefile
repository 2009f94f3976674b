# The CMake example's program, built with GNU Make 4.3 or later.
INGOT ?= ingot
MODEL ?= ../classifier.mlir
MODEL_FLAGS ?= --dim batch=1 --cpu portable

build/classify: ../cmake/classify.c build/libclassifier.a build/classifier.h
	$(CC) $(CFLAGS) -Ibuild $< build/libclassifier.a -lm -pthread -o $@

compile = $(INGOT) compile $(MODEL) $(MODEL_FLAGS) -o build/libclassifier.a --depfile build/model.d

build/libclassifier.a build/classifier.h &: build/command
	$(compile)

# The model's files, its weights among them.
-include build/model.d

# Rewritten only when the command or the compiler changes.
build/command: FORCE
	@mkdir -p build
	@{ echo $(compile); stat -Lc '%s %y' "$$(command -v $(INGOT))"; } > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# A file that the last model had may be gone. If this one needs it, the compiler says so.
.DEFAULT: ; @:

clean:
	rm -rf build

.PHONY: clean FORCE
