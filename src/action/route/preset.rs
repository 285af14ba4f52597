//! Ready-made routes for well-known applications, from the files in `presets/`.

use std::str::FromStr;
use std::sync::LazyLock;

use serde::Deserialize;
use toml::Value;

use super::Route;
use crate::diagnostic::Diagnostic;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Preset {
    /// Skipped, or serde would take it for a borrow of the input.
    #[serde(skip)]
    name: &'static str,
    pub(super) file: PresetFile,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PresetFile {
    /// Presets that come with this one.
    pub includes: Vec<Preset>,
    /// Text that gives the application away in its pages.
    markers: Vec<String>,
    /// Fields that change by themselves between a request and its approved repeat.
    pub volatile: Vec<String>,
    pub alias: Vec<Alias>,
    pub route: Vec<Route>,
}

impl PresetFile {
    /// A route's `element` may hold names from the table `elements`, each of which stands for some snippets.
    fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let mut file: toml::Table = text.parse()?;
        let named = file.remove("elements");
        let snippets = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
        let expand = |element: Value| {
            snippets(element.as_str().and_then(|name| named.as_ref()?.get(name)).unwrap_or(&element))
        };
        let routes = file.get_mut("route").and_then(Value::as_array_mut).into_iter().flatten();
        for element in routes.filter_map(|route| route.get_mut("element")) {
            *element = Value::Array(snippets(element).into_iter().flat_map(expand).collect());
        }
        file.try_into()
    }
}

/// A field whose value the application treats as the request's path, below `prefix`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Alias {
    pub field: String,
    pub prefix: String,
}

impl Preset {
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The presets for the applications that seem to have made a page.
    pub fn detect(html: &str) -> Vec<Self> {
        static ALL: LazyLock<Vec<Preset>> =
            LazyLock::new(|| FILES.iter().filter_map(|(name, _)| name.parse().ok()).collect());
        let is_marked = |preset: &&Self| preset.file.markers.iter().any(|marker| html.contains(marker));
        let mut found: Vec<_> = ALL.iter().filter(is_marked).cloned().collect();
        let included: Vec<_> =
            found.iter().flat_map(|preset| &preset.file.includes).map(Self::name).collect();
        found.retain(|preset| !included.contains(&preset.name));
        found
    }
}

impl TryFrom<String> for Preset {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl FromStr for Preset {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let wanted = written.trim().to_ascii_lowercase().replace('.', "").replace("forgejo", "gitea");
        let Some(&(name, text)) = FILES.iter().find(|(name, _)| *name == wanted) else {
            let unknown = Diagnostic::unknown("preset", written, FILES.map(|(name, _)| name));
            return Err(format!("{}; {}", unknown.message, unknown.help.unwrap_or_default()));
        };
        let file =
            PresetFile::parse(text).map_err(|error| format!("the preset `{name}` is broken: {error}"))?;
        Ok(Self { name, file })
    }
}

const FILES: [(&str, &str); 5] = [
    ("gitea", include_str!("../../../presets/gitea.toml")),
    ("mediawiki", include_str!("../../../presets/mediawiki.toml")),
    ("nextjs", include_str!("../../../presets/nextjs.toml")),
    ("woocommerce", include_str!("../../../presets/woocommerce.toml")),
    ("wordpress", include_str!("../../../presets/wordpress.toml")),
];
