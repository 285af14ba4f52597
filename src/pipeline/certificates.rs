//! Which certificate each host has: one from the site's files, or one from the ACME authority.

use std::sync::Arc;

use futures_util::future::join_all;
use rustls::sign::CertifiedKey;

use super::Pipeline;
use crate::acme::{Renewal, Storage};
use crate::config::{Config, SiteConfig, Tls};

impl Pipeline {
    /// `None` for a site without TLS, and until the authority has issued one.
    pub fn certificate(&self, site: &SiteConfig, host: &str) -> Option<Arc<CertifiedKey>> {
        match site.tls.as_ref()? {
            Tls::Files(certificate) => Some(certificate.clone()),
            Tls::Acme => self.certificates.of(host),
        }
    }

    /// Takes up the stored ones, so that the first handshake after a restart has them.
    pub async fn load_certificates(&self) {
        let config = &self.current().config;
        let (renewal, hosts) = (self.renewal(config), acme_hosts(config));
        join_all(hosts.iter().map(|host| renewal.synchronise(host))).await;
    }

    /// Orders and renews for the sites as they are configured from moment to moment. Never returns.
    pub async fn keep_certificates(self: Arc<Self>) {
        loop {
            let (settings, renewal) = {
                let config = &self.current().config;
                (config.acme.clone(), self.renewal(config))
            };
            let wanted = || {
                let config = &self.current().config;
                (config.acme == settings).then(|| acme_hosts(config))
            };
            renewal.run(wanted).await;
        }
    }

    fn renewal(&self, config: &Config) -> Renewal {
        let state_dir = config.process.fetch.state_dir.as_deref();
        let storage = Storage::new(&config.acme.directory, state_dir, self.store.link());
        Renewal::new(config.acme.clone(), storage, self.certificates.clone())
    }
}

fn acme_hosts(config: &Config) -> Vec<String> {
    let sites = config.sites.iter().filter(|site| matches!(site.tls, Some(Tls::Acme)));
    sites.flat_map(|site| site.hosts.iter().cloned()).collect()
}
