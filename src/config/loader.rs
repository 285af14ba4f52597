//! From flags and files to a [`Config`], as often as the files change.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};

use super::file::ConfigFile;
use super::site::SiteContext;
use super::{Address, Backend, Config, Flags, Inputs, Process, SiteConfig, Tls, agent_lists};
use crate::action::SitesByHost;
use crate::diagnostic::{Diagnostic, ReadError, Report, Source};
use crate::fetch::FetchSettings;
use crate::identity::{Catalogue, ClientAddresses, Evidence, Identifier};

pub struct Loader {
    pub(super) flags: Flags,
    /// What has been fetched about agents, which every load shares.
    pub evidence: Arc<Evidence>,
}

impl Loader {
    pub fn new(flags: Flags) -> Self {
        Self { flags, evidence: Arc::default() }
    }

    /// The files that were asked for come back too, even when the load fails.
    pub fn load(&self) -> (Inputs, anyhow::Result<Config>) {
        let mut inputs = Inputs::default();
        let config = self.load_from(&mut inputs);
        (inputs, config)
    }

    pub(super) fn load_from(&self, inputs: &mut Inputs) -> anyhow::Result<Config> {
        let source = self.flags.config.as_ref().map(|path| Source::read(&inputs.locate(path))).transpose()?;
        let mut file: ConfigFile = match &source {
            Some(source) => {
                toml::from_str(&source.text).map_err(|error| Report::from_toml(source, &error))?
            }
            None => ConfigFile::default(),
        };
        self.flags.clone().apply(&mut file)?;
        let blame = |span, error| blame(source.as_ref(), span, error);
        let process = self.process(&mut file);

        let mut catalogue =
            Catalogue::new(&file.agent, &file.signer).map_err(|error| blame(None, error.into()))?;
        let folders = (self.base(), process.fetch.state_dir.as_deref());
        let lists = agent_lists::add_to(&mut catalogue, &file.agent_lists, &self.evidence, folders, inputs)?;
        let identifier = Identifier::for_catalogue(catalogue, &inputs.relocate(self.base()), &self.evidence)
            .map_err(|error| blame(None, error.into()))?;
        identifier.files().iter().for_each(|path| inputs.note(path));

        let mut around = SiteContext {
            base: self.base(),
            state_dir: process.fetch.state_dir.as_deref(),
            catalogue: identifier.catalogue(),
            treatments: &file.treatment,
            inputs,
            warnings: Vec::new(),
        };
        let (mut sites, mut hosts) = (Vec::new(), SitesByHost::default());
        for table in file.site {
            let span = Some(table.span());
            let site = hosts
                .add(sites.len(), &table.get_ref().hosts)
                .map_err(anyhow::Error::msg)
                .and_then(|()| SiteConfig::load(table.into_inner(), &mut around))
                .and_then(|site| site.check_treatments(around.catalogue).map(|()| site))
                .and_then(|site| check_site(&site, &sites, &process).map(|()| site));
            sites.push(Arc::new(site.map_err(|error| blame(span, error))?));
        }
        let warnings = around.warnings;
        check_sites(&sites, &process).map_err(|error| blame(None, error))?;

        if file.proxy_protocol && file.trusted_proxies.is_empty() {
            return Err(blame(
                None,
                anyhow!("`proxy_protocol` needs `trusted_proxies`, to say whose header to believe"),
            ));
        }

        let address_header = file.client_address_header.unwrap_or_default();
        Ok(Config {
            process,
            admin_token: file.admin_token,
            timeouts: file.timeouts,
            client_addresses: ClientAddresses::new(&file.trusted_proxies, &address_header),
            proxy_protocol: file.proxy_protocol,
            acme: file.acme,
            identifier,
            gives_verdicts: sites.iter().any(|site| matches!(site.backend, Backend::ForwardAuth(_))),
            sites,
            warnings,
            _agent_lists: lists,
            hosts,
        })
    }

    /// The folder that the config file's paths are relative to.
    pub(super) fn base(&self) -> &Path {
        self.flags.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    fn process(&self, file: &mut ConfigFile) -> Process {
        let placed = |addresses: &[Address]| {
            addresses.iter().map(|address| address.relative_to(self.base())).collect()
        };
        if file.listen.is_empty() && file.tls_listen.is_empty() {
            file.listen.push(Address::Tcp(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 8080))));
        }
        Process {
            listen: placed(&file.listen),
            tls_listen: placed(&file.tls_listen),
            admin_listen: file.admin_listen.unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, 9090))),
            threads: file.threads,
            redis: file.redis.take(),
            log_format: file.log_format.unwrap_or_default(),
            access_log: file
                .access_log
                .take()
                .map(|path| if path == *"-" { path } else { self.base().join(path) }),
            access_log_format: file.access_log_format.unwrap_or_default(),
            pid_file: file.pid_file.as_ref().map(|path| self.base().join(path)),
            fetch: FetchSettings {
                offline: file.offline,
                state_dir: file.state_dir.as_ref().map(|folder| self.base().join(folder)),
                dns_servers: std::mem::take(&mut file.dns_servers),
            },
        }
    }
}

fn check_site(site: &SiteConfig, earlier: &[Arc<SiteConfig>], process: &Process) -> anyhow::Result<()> {
    ensure!(
        !site.backend.upstreams().iter().any(|upstream| process.listens_at(upstream)),
        "the upstream is doorward's own listener; change `listen` or `upstream`"
    );
    ensure!(
        !matches!(site.tls, Some(Tls::Acme)) || process.fetch.state_dir.is_some() || process.redis.is_some(),
        "`tls = \"acme\"` needs `state_dir` or `redis` to keep certificates in, since authorities issue only a few a week"
    );
    ensure!(
        earlier.iter().all(|other| other.name != site.name),
        "an earlier site is also named `{}`",
        site.name
    );
    Ok(())
}

fn check_sites(sites: &[Arc<SiteConfig>], process: &Process) -> anyhow::Result<()> {
    ensure!(!sites.is_empty(), "there is no `[[site]]`");
    match (process.tls_listen.is_empty(), sites.iter().any(|site| site.tls.is_some())) {
        (false, false) => bail!("`tls_listen` is set, but no site has `tls`"),
        (true, true) => bail!("a site has `tls`, but `tls_listen` is not set"),
        _ => Ok(()),
    }
}

/// Places an error in the config file, unless it already points into another.
fn blame(config: Option<&Source>, span: Option<Range<usize>>, error: anyhow::Error) -> anyhow::Error {
    let Some(config) = config.filter(|_| !error.is::<Report>() && !error.is::<ReadError>()) else {
        return error;
    };
    let diagnostic = Diagnostic { span, ..Diagnostic::error(format!("{error:#}")) };
    Report::new(config, vec![diagnostic]).into()
}
