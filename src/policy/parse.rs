//! From a file's text to a policy, with every fault located.
