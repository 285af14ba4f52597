//! Where the concierge's endpoints and pages are, below the site's address.

use super::settings::ConciergeSettings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConciergePath {
    Cap,
    Mcp,
    /// Which OAuth server issues tokens for MCP (RFC 9728).
    McpMetadata,
    A2a,
    Chat,
    Confirmation,
    Login(LoginPath),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginPath {
    Metadata,
    DeviceAuthorization,
    Token,
    Revocation,
    DevicePage,
    AuthorizationPage,
    LoginsPage,
}

impl ConciergePath {
    /// `None` for what these settings do not serve. `base_path` has been taken off the start of `path`.
    pub fn of(path: &str, settings: &ConciergeSettings, base_path: &str) -> Option<Self> {
        if path.strip_prefix(CAP).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
            return Some(Self::Cap);
        }
        // Metadata has the base path after its well-known part.
        let describes = |well_known, own| {
            path.strip_prefix(well_known).and_then(|rest| rest.strip_prefix(base_path)) == Some(own)
        };
        let (found, is_served) = match path.strip_suffix('/').unwrap_or(path) {
            _ if !path.starts_with("/.") => return None,
            MCP => (Self::Mcp, settings.mcp),
            A2A => (Self::A2a, settings.a2a),
            CHAT => (Self::Chat, settings.serves_chat()),
            _ if path.starts_with(CONFIRMATION) => (Self::Confirmation, settings.login.is_some()),
            _ if describes(RESOURCE_METADATA, MCP) => {
                (Self::McpMetadata, settings.mcp && settings.has_logins())
            }
            _ if describes(SERVER_METADATA, ISSUER) => {
                (Self::Login(LoginPath::Metadata), settings.issues_tokens())
            }
            path => {
                let name = path.strip_prefix(ISSUER)?;
                let (endpoint, _) = LOGIN_PATHS.into_iter().find(|(_, own)| *own == name)?;
                (Self::Login(endpoint), settings.issues_tokens())
            }
        };
        is_served.then_some(found)
    }

    /// Whether only agents come here, whatever they call themselves.
    pub fn is_for_agents(self) -> bool {
        matches!(self, Self::Mcp | Self::A2a)
    }

    pub(super) fn is_page(self) -> bool {
        use LoginPath::{AuthorizationPage, DevicePage, LoginsPage};
        matches!(
            self,
            Self::Chat | Self::Confirmation | Self::Login(DevicePage | AuthorizationPage | LoginsPage)
        )
    }
}

impl LoginPath {
    pub(super) fn url(self, base_url: &str) -> String {
        let name =
            LOGIN_PATHS.into_iter().find(|(endpoint, _)| *endpoint == self).map_or("", |(_, name)| name);
        [base_url, ISSUER, name].concat()
    }
}

/// The path of the site's public address, which is usually empty.
pub fn base_path(base_url: &str) -> &str {
    base_url.match_indices('/').nth(2).map_or("", |(slash, _)| &base_url[slash..])
}

/// The OAuth server whose tokens the concierge takes.
pub fn issuer(settings: &ConciergeSettings, base_url: &str) -> Option<String> {
    let own = || settings.login.as_ref().map(|_| [base_url, ISSUER].concat());
    settings.outside_issuer().map(str::to_owned).or_else(own)
}

pub const CAP: &str = "/cap/v1";
pub const MCP: &str = "/.doorward/mcp";
pub const A2A: &str = "/.doorward/a2a";
pub const CHAT: &str = "/.doorward/chat";
pub const CONFIRMATION: &str = "/.doorward/confirm/";
pub const ISSUER: &str = "/.doorward/oauth";
const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";

const LOGIN_PATHS: [(LoginPath, &str); 7] = [
    (LoginPath::DeviceAuthorization, "/device_authorization"),
    (LoginPath::Token, "/token"),
    (LoginPath::Revocation, "/revoke"),
    (LoginPath::DevicePage, "/device"),
    (LoginPath::AuthorizationPage, "/authorize"),
    (LoginPath::LoginsPage, "/logins"),
    // So that the issuer's own URL answers too.
    (LoginPath::Metadata, ""),
];
