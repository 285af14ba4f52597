//! `database`, as the URL that is connected to.

use std::path::Path;

use url::Url;

pub fn database_url(written: &str, config_dir: &Path) -> Result<Url, String> {
    if written.starts_with("postgres://") || written.starts_with("postgresql://") {
        return written.parse().map_err(|cause| format!("`database` is not a valid Postgres URL: {cause}"));
    }
    let file = written.strip_prefix("sqlite://").or(written.strip_prefix("sqlite:")).unwrap_or(written);
    // Options in a query are doorward's to choose.
    let file = file.split('?').next().unwrap_or_default();
    if file.is_empty() || file.contains(':') {
        return Err("`database` must be `sqlite://FILE` or `postgres://…`".into());
    }
    sqlite_url(&config_dir.join(file))
}

pub fn sqlite_url(file: &Path) -> Result<Url, String> {
    let file_url = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok());
    let url = file_url.and_then(|url| format!("sqlite://{}?mode=rwc", url.path()).parse().ok());
    url.ok_or_else(|| format!("{} cannot be a database file", file.display()))
}
