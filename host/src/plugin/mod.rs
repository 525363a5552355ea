//! Sandboxed WebAssembly plugins.

pub(crate) mod stored;
