//! Other proxies, running a file from `deploy/` on loopback with only its addresses changed.

use std::process::Command;

use tempfile::TempDir;
use tokio::net::TcpStream;

use super::{outcome, substitute, tool};
use crate::support::{AGENT, PERSON, Process, Visitor, client, eventually, free_port};

pub struct Front {
    address: String,
    _process: Process,
    _folder: TempDir,
}

impl Front {
    /// `config` belongs in the http block, and listens on port 80.
    pub async fn nginx(config: &str) -> Option<Self> {
        let (mut nginx, mut check) = (tool("nginx")?, tool("nginx")?);
        let (address, folder) = place();
        let site = substitute(config, &[("listen 80;", &format!("listen {address};"))]);
        let temporary = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"];
        let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};")).concat();
        let main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
        write(&folder, "nginx.conf", &format!("{main} http {{ access_log off; {temporary}\n{site} }}"));
        for command in [&mut check, &mut nginx] {
            command.args(["-c", "nginx.conf", "-p"]).arg(folder.path());
        }
        outcome(check.arg("-t")).unwrap();
        Some(Self::start(nginx, address, folder).await)
    }

    pub async fn caddy(config: &str) -> Option<Self> {
        let mut caddy = tool("caddy")?;
        let (address, folder) = place();
        let site = substitute(config, &[("shop.example {", &format!("http://{address} {{\nbind 127.0.0.1"))]);
        write(&folder, "Caddyfile", &format!("{{\nadmin off\nauto_https off\n}}\n{site}"));
        caddy.args(["run", "--config", "Caddyfile"]);
        Some(Self::start(caddy, address, folder).await)
    }

    pub async fn traefik(config: &str) -> Option<Self> {
        let mut traefik = tool("traefik")?;
        let (address, folder) = place();
        write(&folder, "routes.yaml", config);
        // Given as a file, these win over any traefik.yaml on the machine.
        let settings = format!(
            "global: {{ checkNewVersion: false, sendAnonymousUsage: false }}\n\
             entryPoints: {{ web: {{ address: '{address}' }} }}\n\
             providers: {{ file: {{ filename: routes.yaml, watch: false }} }}\n"
        );
        write(&folder, "settings.yaml", &settings);
        traefik.arg("--configFile=settings.yaml");
        let front = Self::start(traefik, address, folder).await;
        // It listens before it has read its routes.
        let person = front.person();
        let routed = async || person.get("/.well-known/agent-permissions.json").await.status() != 404;
        eventually("Traefik has its routes", routed).await;
        Some(front)
    }

    pub async fn varnish(vcl: &str) -> Option<Self> {
        let mut varnish = tool("varnishd")?;
        let (address, folder) = place();
        write(&folder, "main.vcl", vcl);
        varnish.args(["-F", "-j", "none", "-T", "none", "-l", "2m", "-a", &address]);
        varnish.arg("-n").arg(folder.path().join("work")).arg("-f").arg(folder.path().join("main.vcl"));
        Some(Self::start(varnish, address, folder).await)
    }

    pub fn person(&self) -> Visitor {
        self.visitor(PERSON)
    }

    pub fn agent(&self) -> Visitor {
        self.visitor(AGENT)
    }

    pub fn visitor(&self, user_agent: &str) -> Visitor {
        Visitor {
            client: client().user_agent(user_agent).build().unwrap(),
            base: format!("http://{}", self.address),
        }
    }

    async fn start(mut command: Command, address: String, folder: TempDir) -> Self {
        // No proxy variables, and nothing read from or left in the caller's home.
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", folder.path()).current_dir(&folder);
        let process = Process::spawn(command);
        eventually("the front proxy listens", async || TcpStream::connect(&address).await.is_ok()).await;
        Self { address, _process: process, _folder: folder }
    }
}

fn place() -> (String, TempDir) {
    (format!("127.0.0.1:{}", free_port()), TempDir::new().unwrap())
}

fn write(folder: &TempDir, name: &str, text: &str) {
    std::fs::write(folder.path().join(name), text).unwrap();
}
