//! A small shop to try doorward on, with the files that put doorward in front of it.

mod shop;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::{fs, io};

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

/// The running shop and a folder of its files. Dropping it stops one and deletes the other.
pub struct Demo {
    folder: TempDir,
    _shop: Runtime,
}

impl Demo {
    pub fn start() -> io::Result<Self> {
        let runtime =
            Builder::new_multi_thread().worker_threads(1).thread_name("shop").enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let shop_address = listener.local_addr()?.to_string();
        runtime.spawn(axum::serve(listener, shop::router()).into_future());

        let folder = TempDir::with_prefix("doorward-demo-")?;
        fs::create_dir(folder.path().join("public"))?;
        for (name, text) in FILES {
            fs::write(folder.path().join(name), text.replace("SHOP_ADDRESS", &shop_address))?;
        }
        Ok(Self { folder, _shop: runtime })
    }

    pub fn config_file(&self) -> PathBuf {
        self.folder.path().join(CONFIG)
    }

    /// Where things are, and commands to try, once doorward listens at these URLs.
    pub fn tour(&self, shop_url: &str, admin_url: &str) -> String {
        include_str!("tour.txt")
            .replace("SHOP_URL", shop_url)
            .replace("ADMIN_URL", admin_url)
            .replace("POLICY_FILE", &self.folder.path().join(POLICY).to_string_lossy())
    }
}

const CONFIG: &str = "doorward.toml";
const POLICY: &str = "agent-permissions.json";

const FILES: [(&str, &str); 5] = [
    (CONFIG, include_str!("site/doorward.toml")),
    (POLICY, include_str!("site/agent-permissions.json")),
    ("public/agenticweb.md", include_str!("site/public/agenticweb.md")),
    ("public/agents.json", include_str!("site/public/agents.json")),
    ("public/llms.txt", include_str!("site/public/llms.txt")),
];
