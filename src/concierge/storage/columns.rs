//! Values as they are stored. Visitors' text is JSON, which has no NUL for Postgres to refuse; times are in
//! milliseconds.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Error;

pub fn to_json(value: &(impl Serialize + ?Sized)) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|cause| Error::Encode(cause.into()))
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(Error::decode)
}

pub fn time(millisecond: i64) -> Result<Timestamp, Error> {
    Timestamp::from_millisecond(millisecond).map_err(Error::decode)
}
