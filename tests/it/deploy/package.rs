//! The Debian package. `scripts/try-package` installs it for real.

use std::process::Command;

use tempfile::TempDir;

use super::{outcome, repository, tool};
use crate::support::{Doorward, Origin};

#[tokio::test]
async fn the_package_holds_what_an_operator_expects_and_its_config_serves() {
    let (Some(mut dpkg), Some(_)) = (tool("dpkg-deb"), tool("dpkg-shlibdeps")) else { return };
    let folder = TempDir::new().unwrap();
    let mut script = Command::new(repository("scripts/package"));
    script.arg(env!("CARGO_BIN_EXE_doorward")).arg(folder.path()).env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let (package, root) = (outcome(&mut script).unwrap(), folder.path().join("root"));
    outcome(dpkg.arg("--raw-extract").arg(package.trim()).arg(&root)).unwrap();

    for (file, part) in [
        ("DEBIAN/control", concat!("Version: ", env!("CARGO_PKG_VERSION"))),
        ("DEBIAN/control", "Depends: libc6"),
        ("DEBIAN/conffiles", "/etc/doorward/agent-permissions.json"),
        ("lib/systemd/system/doorward.service", "ExecStart=/usr/bin/doorward serve"),
        ("usr/share/bash-completion/completions/doorward", "--trusted-proxy"),
        ("usr/share/doc/doorward/docs/configuration.md", "state_dir"),
    ] {
        assert!(std::fs::read_to_string(root.join(file)).unwrap().contains(part), "{file} lacks {part}");
    }
    let manual = std::fs::File::open(root.join("usr/share/man/man1/doorward-serve.1.gz")).unwrap();
    assert!(
        std::io::read_to_string(flate2::read::GzDecoder::new(manual)).unwrap().contains("DOORWARD_UPSTREAM")
    );

    let origin = Origin::serving(&[]).await;
    let config = root.join("etc/doorward/doorward.toml");
    let edits = [("http://127.0.0.1:3000", &*origin.url()), ("mode = \"shadow\"", "")];
    std::fs::write(&config, super::substitute(&std::fs::read_to_string(&config).unwrap(), &edits)).unwrap();
    let mut serve = crate::support::command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--config"]).arg(config);
    let doorward = Doorward::spawn(serve).await;
    assert_eq!(doorward.person().post_form("/buy", &[("a", "1")]).await.status(), 200);
    assert_eq!(doorward.agent().post_form("/buy", &[("a", "1")]).await.status(), 403);
}
