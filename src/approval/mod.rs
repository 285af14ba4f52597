//! The page on which a person approves what an agent wants to send.
