//! Limits, learned actions and approvals behind one interface.
