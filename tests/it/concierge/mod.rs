//! Tests of concierge.
