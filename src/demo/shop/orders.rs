//! Signing in, and the webhook that answers the concierge's questions about an order.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::store::random_token;

/// `page` renders one of the shop's templates.
pub(super) fn router(page: fn(&str, Value) -> Response) -> Router {
    let customer = |id, name, order, item| Customer {
        id,
        name,
        session: random_token::<18>(),
        order,
        item,
        cancelled: false,
    };
    let customers = [
        customer("morgan", "Morgan Reed", 1042, "storm lantern"),
        customer("sam", "Sam Okafor", 1057, "wool beanie"),
    ];
    let show = async move |Query(form): Query<SignIn>| page("login.html", json!({ "next": form.next }));
    let submit = async move |State(customers): State<Customers>, Form(form): Form<SignIn>| {
        let refusal =
            || (StatusCode::UNAUTHORIZED, page("login.html", json!({ "next": form.next, "wrong": true })));
        sign_in(&customers, &form).unwrap_or_else(|| refusal().into_response())
    };
    Router::new()
        .route("/login", get(show).post(submit))
        .route("/api/me", get(whoami))
        .route("/concierge", post(answer))
        .with_state(Arc::new(Mutex::new(customers)))
}

type Customers = Arc<Mutex<[Customer; 2]>>;

struct Customer {
    id: &'static str,
    name: &'static str,
    session: String,
    order: u32,
    item: &'static str,
    cancelled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SignIn {
    name: String,
    password: String,
    next: String,
}

fn sign_in(customers: &Customers, form: &SignIn) -> Option<Response> {
    let customers = customers.lock();
    let customer = customers
        .iter()
        .find(|customer| customer.id.eq_ignore_ascii_case(form.name.trim()) && form.password == PASSWORD)?;
    let cookie = format!("{COOKIE}{}; Path=/; HttpOnly; SameSite=Lax", customer.session);
    let is_plain = form.next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_local = is_plain && form.next.starts_with('/') && !form.next.starts_with("//");
    Some(
        ([(header::SET_COOKIE, cookie)], Redirect::to(if is_local { &form.next } else { "/" }))
            .into_response(),
    )
}

async fn whoami(State(customers): State<Customers>, request: HeaderMap) -> Result<Json<Value>, StatusCode> {
    let cookies = request.get(header::COOKIE).and_then(|line| line.to_str().ok()).unwrap_or_default();
    let session = cookies.split(';').find_map(|pair| pair.trim().strip_prefix(COOKIE));
    let customers = customers.lock();
    let customer = customers.iter().find(|customer| Some(customer.session.as_str()) == session);
    customer
        .map(|customer| Json(json!({ "id": customer.id, "name": customer.name })))
        .ok_or(StatusCode::UNAUTHORIZED)
}

/// Sends no reply to what is not about an order, which leaves it to the index of the pages.
async fn answer(
    State(customers): State<Customers>,
    request: HeaderMap,
    Json(call): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    // A visitor must not be able to name an account. A real site checks `X-Cap-Secret`.
    if request.contains_key("x-forwarded-for") {
        return Err(StatusCode::NOT_FOUND);
    }
    let (message, mut customers) =
        (call["message"].as_str().unwrap_or_default().to_lowercase(), customers.lock());
    let is_confirmed = call["confirmed"].is_object();
    let account = if is_confirmed { &call["confirmed"]["account"] } else { &call["account"] };
    Ok(Json(match customers.iter_mut().find(|customer| *account == customer.id) {
        _ if !is_confirmed && !message.contains("my order") => json!({}),
        None => {
            json!({ "error": { "code": "login_required", "message": "Log in to ask about your order." } })
        }
        Some(Customer { order, cancelled: true, .. }) => {
            json!({ "reply": format!("Order {order} is cancelled.") })
        }
        Some(Customer { order, cancelled, .. }) if is_confirmed => {
            *cancelled = true;
            json!({ "message": format!("Order {order} is cancelled, and will be refunded.") })
        }
        Some(Customer { order, item, .. }) if message.contains("cancel") => json!({ "confirm": {
            "summary": format!("Cancel order {order}, a {item}."),
            "authorization_details": [{ "type": "cancel_order", "order": order }],
        } }),
        Some(Customer { order, item, .. }) => {
            json!({ "reply": format!("Order {order}, a {item}, is packed and leaves on Monday.") })
        }
    }))
}

const COOKIE: &str = "harbor_session=";
const PASSWORD: &str = "harbor";
