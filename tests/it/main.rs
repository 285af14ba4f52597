//! Tests through the real binary. They share one executable so that they link once.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod browser;
mod support;

mod actions;
mod admin;
mod approval;
mod audit;
mod challenge;
mod concierge;
mod data;
mod demo;
mod deploy;
mod discovery;
mod edge;
mod faults;
mod guard;
mod guide;
mod identity;
mod layers;
mod pages;
mod proxy;
mod request_path;
mod store;
