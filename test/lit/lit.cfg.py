"""Runs each .mlir file here with the built tools and LLVM's own on PATH."""

import os

import lit.formats

config.name = "Ingot"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.environment["PATH"] = os.pathsep.join([*config.tool_directories, config.environment["PATH"]])
