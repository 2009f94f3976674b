//! Compiles the model for Cargo's target, and links it statically.
use std::{env, process::Command};

// For a model of several files, name their folder, so that Cargo watches them all.
const MODEL: &str = "../classifier.mlir";

fn main() {
    let folder = env::var("OUT_DIR").unwrap();
    let status = Command::new(env::var("INGOT").unwrap_or("ingot".into()))
        .args(["compile", MODEL, "--cpu", "portable"])
        .args(["--triple", &env::var("TARGET").unwrap()])
        .args(["-o", &format!("{folder}/libclassifier.a")])
        .status()
        .expect("cannot run ingot; put it on PATH or set INGOT");
    assert!(status.success(), "ingot could not compile {MODEL}");

    println!("cargo:rerun-if-changed={MODEL}");
    println!("cargo:rerun-if-env-changed=INGOT");
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=static=classifier");
}
