//! Flags, environment and TOML, turned into one immutable snapshot.
