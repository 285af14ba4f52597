//! The signature base of RFC 9421, section 2.5: the text that a signature signs.

use std::borrow::Cow;
use std::fmt::Write;

use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sfv::{Dictionary, FieldType, InnerList, Item, List, ListSerializer, Parser};

/// A request as its client sent it.
pub struct SignedRequest<'a> {
    /// Its head, unaltered.
    pub request: &'a Parts,
    /// With its port, if it was given one.
    pub host: &'a str,
    /// The one that the client used, which may be beyond a proxy in front.
    pub scheme: &'a str,
}

impl SignedRequest<'_> {
    /// `None` if a component is missing, repeated or not understood.
    pub fn signature_base(&self, input: &InnerList) -> Option<String> {
        if input.items.len() > MAX_COMPONENTS {
            return None;
        }
        let mut base = String::with_capacity(512);
        for (index, component) in input.items.iter().enumerate() {
            if input.items[..index].contains(component) {
                return None;
            }
            writeln!(base, "{}: {}", component.serialize(), self.component(component)?).ok()?;
        }
        base.push_str("\"@signature-params\": ");
        let mut list = ListSerializer::with_buffer(&mut base);
        let mut components = list.inner_list();
        components.items(&input.items);
        components.finish().parameters(&input.params);
        base.is_ascii().then_some(base)
    }

    /// A header's lines, trimmed and joined. `None` if it is absent, too long or not ASCII.
    pub fn field(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut lines = self.request.headers.get_all(name).iter().map(|line| line.to_str().map(str::trim));
        let mut value = Cow::Borrowed(lines.next()?.ok()?);
        for line in lines {
            value.to_mut().extend([", ", line.ok()?]);
        }
        (value.len() <= MAX_FIELD_BYTES).then_some(value)
    }

    fn component(&self, component: &Item) -> Option<Cow<'_, str>> {
        let name = component.bare_item.as_string()?.as_str();
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) || component.params.len() > 1 {
            return None;
        }
        let Some((parameter, value)) = component.params.first() else { return self.plain(name) };
        let serialized = match (name, parameter.as_str()) {
            ("@query-param", "name") => self.query_parameter(value.as_string()?.as_str()),
            (_, "key") => {
                let mut members: Dictionary = Parser::new(&*self.field(name)?).parse().ok()?;
                vec![members.swap_remove(value.as_string()?.as_str())?].serialize()
            }
            (_, "sf") => {
                let field = self.field(name)?;
                match Parser::new(&*field).parse::<List>() {
                    Ok(list) => list.serialize(),
                    Err(_) => Parser::new(&*field).parse::<Dictionary>().ok()?.serialize(),
                }
            }
            (_, "bs") => {
                let mut list = ListSerializer::new();
                for line in self.request.headers.get_all(name) {
                    list.bare_item(line.as_bytes().trim_ascii());
                }
                list.finish()
            }
            _ => None,
        };
        serialized.map(Cow::Owned)
    }

    fn plain(&self, name: &str) -> Option<Cow<'_, str>> {
        let uri = &self.request.uri;
        let target = uri.path_and_query().map_or("/", |target| target.as_str());
        Some(match name {
            "@method" => self.request.method.as_str().into(),
            "@scheme" => self.scheme.to_ascii_lowercase().into(),
            "@authority" => self.authority().into(),
            "@target-uri" => format!("{}://{}{target}", self.scheme, self.authority()).into(),
            "@request-target" => target.into(),
            "@path" => uri.path().into(),
            "@query" => format!("?{}", uri.query().unwrap_or_default()).into(),
            _ => self.field(name)?,
        })
    }

    fn authority(&self) -> String {
        let default_port = if self.scheme.eq_ignore_ascii_case("https") { ":443" } else { ":80" };
        self.host.strip_suffix(default_port).unwrap_or(self.host).to_ascii_lowercase()
    }

    /// A parameter that occurs twice cannot be signed: the origin might read either.
    fn query_parameter(&self, encoded_name: &str) -> Option<String> {
        let encode = |text: &str| utf8_percent_encode(text, FORM_ENCODED).to_string();
        let pairs = form_urlencoded::parse(self.request.uri.query()?.as_bytes());
        let mut values = pairs.filter(|(name, _)| encode(name) == encoded_name).map(|(_, v)| encode(&v));
        values.next().filter(|_| values.next().is_none())
    }
}

const FORM_ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');
/// A signature that covers more components, or a longer header, does not verify.
const MAX_COMPONENTS: usize = 32;
const MAX_FIELD_BYTES: usize = 16 << 10;
