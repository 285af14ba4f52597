//! The agent discovery formats: one file each, with its model and checks.
