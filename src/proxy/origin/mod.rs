//! doorward as an HTTP/1.1 client of the sites' origins.

mod health;
mod link;
mod pool;
mod session;
mod signed_in;

pub use health::check_health;
pub use link::OriginConnection;
pub use pool::{MAX_IDLE, Pool};
pub use session::OriginSession;
pub use signed_in::{SignedIn, signs_in};
