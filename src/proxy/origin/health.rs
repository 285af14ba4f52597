//! Asking each server of a site that has a `health_check` how it is.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::pool::Pool;
use super::session::OriginSession;
use crate::config::{SiteConfig, Upstream};
use crate::pipeline::Pipeline;
use crate::proxy::failure::Failure;

/// Never returns.
pub async fn check_health(pipeline: Arc<Pipeline>) {
    let (pool, mut rounds) = (&Pool::default(), interval(INTERVAL));
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        rounds.tick().await;
        let snapshot = pipeline.current();
        let mut checks = Vec::new();
        for site in &snapshot.sites {
            let Some(path) = &site.config.health_check else { continue };
            checks.extend(site.balancer.servers().iter().map(|server| async move {
                let request = request(&site.config, &server.upstream, path.as_str());
                server.checked(match timeout(PATIENCE, status(pool, &server.upstream, request)).await {
                    Ok(Ok(200..400)) => Ok(()),
                    Ok(Ok(status)) => Err(format!("its health check answers {status}")),
                    Ok(Err(Failure::Origin(_, cause))) => Err(cause),
                    _ => Err("its health check timed out".to_owned()),
                });
            }));
        }
        join_all(checks).await;
    }
}

/// Frameworks turn away a `Host` that is not the site's.
fn request(site: &SiteConfig, upstream: &Upstream, path: &str) -> String {
    let own_host = || site.hosts.iter().find(|host| !host.starts_with('*')).cloned();
    let host = site.upstream_host.as_ref().map(ToString::to_string).or_else(own_host);
    let host = host.unwrap_or_else(|| upstream.authority());
    format!(
        "GET {path} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: doorward-health-check\r\nConnection: close\r\n\r\n"
    )
}

/// On a new connection, since a server that accepts none is not well.
async fn status(pool: &Pool, upstream: &Upstream, request: String) -> Result<u16, Failure> {
    let mut session =
        OriginSession::new(pool.connect(upstream, PATIENCE).await?, request.into(), false, PATIENCE);
    loop {
        if let Some(head) = session.head(READ_BYTES).await?.filter(|head| !head.status.is_informational()) {
            return Ok(head.status.as_u16());
        }
    }
}

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);
const READ_BYTES: usize = 16 << 10;
