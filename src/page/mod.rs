//! HTML in; the agent's copy and its actions out.
