//! `doorward record`: learns routes from an operator who browses the site.
//!
//! A script in each page reports the live document and the element in use. The policy is applied to that
//! here, so a write is tied to the element used just before it, and withheld text to the answer that held it.

mod answers;
mod config_file;
mod recording;
mod relay;
mod route;

pub use config_file::add_routes;
pub use recording::{Findings, Recording};
pub use relay::RecordingProxy;
