//! A small shop to try doorward on.
