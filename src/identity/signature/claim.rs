//! `Signature-Agent`: whose keys a request says it is signed with.

use sfv::{Dictionary, InnerList, Item, ListEntry, Parser};
use url::Url;

use crate::identity::keys::directory_of;

/// One directory named in `Signature-Agent`.
pub struct SignerClaim {
    pub directory: Url,
    /// Its key in the dictionary form of the header; `None` in the string form.
    member: Option<String>,
    /// Whether the header names nothing else.
    alone: bool,
}

impl SignerClaim {
    pub fn parse_all(field: &str) -> Vec<Self> {
        if field.starts_with('"') {
            let item = Parser::new(field).parse::<Item>().ok();
            return item.and_then(|item| Self::new(&item, None, true)).into_iter().collect();
        }
        let Ok(members) = Parser::new(field).parse::<Dictionary>() else {
            // Not a structured field, but some signers send a bare URL.
            let directory = Url::parse(field).ok().as_ref().and_then(directory_of);
            return directory
                .map(|directory| Self { directory, member: None, alone: true })
                .into_iter()
                .collect();
        };
        let claims = members.iter().take(MAX_MEMBERS).filter_map(|(key, member)| match member {
            ListEntry::Item(item) => Self::new(item, Some(key.as_str()), members.len() == 1),
            ListEntry::InnerList(_) => None,
        });
        claims.collect()
    }

    fn new(item: &Item, member: Option<&str>, alone: bool) -> Option<Self> {
        let understood = item.params.iter().all(|(name, value)| {
            let value = value.as_token().map(|t| t.as_str()).or(value.as_string().map(|s| s.as_str()));
            name.as_str() == "type" && matches!(value, Some("directory" | "jwks_uri"))
        });
        let url = Url::parse(item.bare_item.as_string().filter(|_| understood)?.as_str()).ok()?;
        Some(Self { directory: directory_of(&url)?, member: member.map(str::to_owned), alone })
    }

    /// Whether the signature `label` covers this claim and is made in its name. Labels get renamed on
    /// the way, so the label decides only when the signature covers several members.
    pub fn is_covered_by(&self, label: &str, input: &InnerList) -> bool {
        let covered: Vec<Option<&str>> = input
            .items
            .iter()
            .filter(|item| item.bare_item.as_string().is_some_and(|name| name.as_str() == "signature-agent"))
            .map(|item| Some(item.params.get("key")?.as_string()?.as_str()))
            .collect();
        let member = self.member.as_deref();
        match covered[..] {
            [Some(only)] => member == Some(only),
            _ => {
                (self.alone || member == Some(label))
                    && (covered.contains(&None) || covered.contains(&member))
            }
        }
    }
}

/// Further members of `Signature-Agent` are ignored.
const MAX_MEMBERS: usize = 3;
