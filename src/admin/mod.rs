//! The admin listener: metrics, probes and the dashboard.
