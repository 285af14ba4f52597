//! The concierge's own OAuth server: the device flow (RFC 8628) and the authorization code flow with PKCE.
//!
//! Every client is public and registers nowhere. The site's own session says who consents.

mod client;
mod consent;
mod error;
mod token;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use serde_json::{Value, json};

use super::error::ConciergeError;
use super::paths::{self, LoginPath};
use super::service::ConciergeService;
use super::session::require_person;
use super::settings::ConciergeSettings;
use super::website::Requester;
use super::wire;

pub async fn handle(
    path: LoginPath,
    service: &ConciergeService,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    let (method, form) = (request.method(), &request.body()[..]);
    let answer = match path {
        LoginPath::DevicePage | LoginPath::AuthorizationPage | LoginPath::LoginsPage => {
            return match (require_person(service, request, from).await?, path) {
                (Err(instead), _) => Ok(instead),
                (Ok(person), LoginPath::DevicePage) => {
                    consent::device_page(service, request, from, person).await
                }
                (Ok(person), LoginPath::LoginsPage) => {
                    consent::logins_page(service, request, from, person).await
                }
                (Ok(person), _) => consent::authorization_page(service, request, from, person).await,
            };
        }
        _ if method == Method::OPTIONS => return Ok(wire::preflight()),
        LoginPath::Metadata if method.is_safe() => Ok(metadata(&service.settings, &from.base_url)),
        LoginPath::Metadata => return Err(ConciergeError::Method("GET, HEAD, OPTIONS")),
        _ if method != Method::POST => return Err(ConciergeError::Method("POST, OPTIONS")),
        LoginPath::DeviceAuthorization => token::authorize_device(service, form, from).await,
        LoginPath::Token => token::exchange(service, form, from).await,
        LoginPath::Revocation => token::revoke(service, form).await,
    };
    Ok(answer.map_or_else(error::OAuthError::response, |body| wire::json(StatusCode::OK, &body)))
}

/// RFC 8414.
fn metadata(settings: &ConciergeSettings, base_url: &str) -> Value {
    json!({
        "issuer": paths::issuer(settings, base_url),
        "authorization_endpoint": LoginPath::AuthorizationPage.url(base_url),
        "device_authorization_endpoint": LoginPath::DeviceAuthorization.url(base_url),
        "token_endpoint": LoginPath::Token.url(base_url),
        "revocation_endpoint": LoginPath::Revocation.url(base_url),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token", token::DEVICE_GRANT],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "scopes_supported": settings.scopes(),
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
        "protected_resources": [([base_url, paths::CAP].concat())],
    })
}
