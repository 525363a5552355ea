//! Lazaret's custom resources, in `lazaret.dev/v1alpha1`.

pub mod offer;
