//! Rate windows, in-flight counts and the operator's ceilings.
