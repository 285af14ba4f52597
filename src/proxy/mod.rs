//! The Pingora edge: gather facts, ask the pipeline, apply the answer.
