//! The Concierge Agent Protocol endpoints, answerers and message store.
