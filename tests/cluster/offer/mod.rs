//! Tests of offer.
