//! Rules in the live page, in a real browser.

mod cascade;
mod journeys;
