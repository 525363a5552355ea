//! Resource offers.
