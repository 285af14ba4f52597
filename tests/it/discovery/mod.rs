//! Serving the discovery files, and what follows from `agenticweb.md`.

mod apis;
mod permissions;
mod robots;
mod serving;

/// An `agenticweb.md` with this YAML after its required keys.
pub fn agenticweb(yaml: &str) -> String {
    format!("---\nagenticweb: \"1\"\ndescription: Café supplies\n{yaml}\n---\n\n# Café\n")
}
