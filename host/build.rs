//! Gives the linker the arguments in `LAZARET_LINK_ARGS`, which `make build` sets. Without them it does nothing.
//!
//! `RUSTFLAGS` would give them to every build script too, and Cargo would not link again when the script changes.

fn main() {
    println!("cargo::rerun-if-env-changed=LAZARET_LINK_ARGS");
    println!("cargo::rerun-if-changed=layout.ld");
    for argument in std::env::var("LAZARET_LINK_ARGS").unwrap_or_default().split_whitespace() {
        println!("cargo::rustc-link-arg-bins=-Wl,{argument}");
    }
}
