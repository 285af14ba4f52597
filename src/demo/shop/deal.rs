//! The part of the shop that a script builds, from an empty page.

use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::CONTENT_TYPE;
use serde_json::json;

use super::page;
use super::products::PRODUCTS;

pub(super) fn router() -> Router {
    let deal =
        json!({ "product": PRODUCTS[0], "for_members": "Members get two for one with the code SPRINGTIDE." });
    Router::new()
        .route("/deal", get(async || page("deal.html", json!({}))))
        .route("/deal.js", get(([(CONTENT_TYPE, "text/javascript")], include_str!("deal.js"))))
        .route("/deal/today", get(Json(deal)))
        .route("/deal/reminder", post(Json("We will remind you before the tide turns.")))
        .route("/deal/order", post(Json("Order placed.")))
}
