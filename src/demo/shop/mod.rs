//! Harbor Goods: an ordinary website, which knows nothing of agents or of doorward.

mod cart;
mod deal;
mod orders;
mod products;

use std::sync::LazyLock;

use axum::extract::{Path, Query};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use http::{HeaderMap, StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::html::Templates;
use cart::{Cart, Delivery};
use products::{PRODUCTS, Product};

pub(super) fn router() -> Router {
    Router::new()
        .route("/", get(products))
        .route("/search", get(products))
        .route("/products/{id}", get(product))
        .route("/cart", get(cart))
        .route("/cart/items", post(add_to_cart))
        .route("/cart/delivery", post(set_delivery))
        .route("/checkout", post(check_out))
        .route("/contact", get(async || page("contact.html", json!({}))).post(contact))
        .route("/account", get(account))
        .route("/prices.csv", get(price_list))
        .route("/images/{file}", get(image))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .route(
            "/api/openapi.json",
            get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))),
        )
        .route("/api/products", get(async |Query(search): Query<Search>| Json(Product::matching(&search.q))))
        .merge(deal::router())
        .merge(orders::router(page))
        .fallback(async || not_found())
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    q: String,
}

async fn products(Query(search): Query<Search>) -> Response {
    page("products.html", json!({ "query": search.q.trim(), "products": Product::matching(&search.q) }))
}

async fn product(Path(id): Path<String>) -> Response {
    Product::with_id(&id).map_or_else(not_found, |product| page("product.html", product))
}

async fn cart(request: HeaderMap) -> Response {
    let cart = Cart::of(&request);
    let Delivery { deliver_to, gift_note } = &cart.delivery;
    page(
        "cart.html",
        json!({ "products": cart.products(), "deliver_to": deliver_to, "gift_note": gift_note }),
    )
}

#[derive(Deserialize)]
struct Item {
    product: String,
}

async fn add_to_cart(request: HeaderMap, Form(item): Form<Item>) -> Response {
    let Some(product) = Product::with_id(&item.product) else { return not_found() };
    let mut cart = Cart::of(&request);
    cart.add(product);
    cart.save_and_show()
}

async fn set_delivery(request: HeaderMap, Form(delivery): Form<Delivery>) -> Response {
    let mut cart = Cart::of(&request);
    cart.delivery = delivery;
    cart.save_and_show()
}

async fn check_out(request: HeaderMap) -> Response {
    let cart = Cart::of(&request);
    let total: u32 = cart.products().iter().map(|product| product.price).sum();
    let text = format!("Goods worth ${total} would now be on their way to {}.", cart.delivery.deliver_to);
    (Cart::default().set_cookie(), notice("Order placed", &text)).into_response()
}

#[derive(Deserialize)]
struct ContactForm {
    message: String,
}

async fn contact(Form(letter): Form<ContactForm>) -> Response {
    notice("Message sent", &format!("You wrote: “{}”", letter.message))
}

async fn account() -> Response {
    notice("Your account", "Morgan Reed, in the Harbor Club since 2019, with $40 of credit.")
}

async fn price_list() -> impl IntoResponse {
    let rows = PRODUCTS.iter().map(|product| format!("{},{}\r\n", product.name, product.price));
    let headers = [(header::CONTENT_TYPE, "text/csv"), (header::CONTENT_DISPOSITION, "attachment")];
    (headers, format!("product,dollars\r\n{}", rows.collect::<String>()))
}

async fn image(Path(file): Path<String>) -> Response {
    let product = file.strip_suffix(".svg").and_then(Product::with_id);
    product.map_or_else(not_found, |product| {
        ([(header::CONTENT_TYPE, "image/svg+xml")], product.image).into_response()
    })
}

fn not_found() -> Response {
    (StatusCode::NOT_FOUND, notice("Lost at sea", "There is no such page.")).into_response()
}

fn notice(heading: &str, text: &str) -> Response {
    page("notice.html", json!({ "heading": heading, "text": text }))
}

fn page(name: &str, values: impl Serialize) -> Response {
    let page = PAGES.render(name, values);
    page.map(Html).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())).into_response()
}

static PAGES: LazyLock<Templates> = LazyLock::new(|| {
    Templates::new(&[
        ("base.html", include_str!("pages/base.html")),
        ("cart.html", include_str!("pages/cart.html")),
        ("contact.html", include_str!("pages/contact.html")),
        ("deal.html", include_str!("pages/deal.html")),
        ("login.html", include_str!("pages/login.html")),
        ("notice.html", include_str!("pages/notice.html")),
        ("product.html", include_str!("pages/product.html")),
        ("products.html", include_str!("pages/products.html")),
    ])
});
