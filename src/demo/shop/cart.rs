//! A visitor's cart, which lives in a cookie.

use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{HeaderMap, header};
use serde::{Deserialize, Serialize};

use super::Product;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cart {
    items: Vec<String>,
    pub delivery: Delivery,
}

impl Cart {
    pub(super) fn of(request: &HeaderMap) -> Self {
        let cookies = request.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let cookie =
            cookies.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(COOKIE));
        let json = cookie.and_then(|value| BASE64_URL_SAFE_NO_PAD.decode(value).ok());
        json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub(super) fn add(&mut self, product: &Product) {
        self.items.truncate(MAX_ITEMS - 1);
        self.items.push(product.id.to_owned());
    }

    pub(super) fn products(&self) -> Vec<&'static Product> {
        self.items.iter().filter_map(|id| Product::with_id(id)).collect()
    }

    pub(super) fn set_cookie(&self) -> [(header::HeaderName, String); 1] {
        let value = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(self).to_string());
        [(header::SET_COOKIE, format!("{COOKIE}{value}; Path=/; HttpOnly; SameSite=Lax"))]
    }

    pub(super) fn save_and_show(&self) -> Response {
        (self.set_cookie(), Redirect::to("/cart")).into_response()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Delivery {
    pub deliver_to: String,
    pub gift_note: String,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { deliver_to: "4 Quay Street, Port Ellen".to_owned(), gift_note: String::new() }
    }
}

const COOKIE: &str = "harbor_cart=";
/// More would outgrow a cookie.
const MAX_ITEMS: usize = 50;
