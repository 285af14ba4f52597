//! The operations of an OpenAPI 3 or Swagger 2 document.

use http::Method;
use serde_json::Value;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

/// A document in JSON or YAML.
pub struct OpenApi(Value);

/// One method at one path.
pub struct OpenApiOperation<'d> {
    pub method: Method,
    /// The path under each of its servers, with `{placeholders}`. One may be relative to the document.
    pub urls: Vec<String>,
    /// The Operation Object.
    pub definition: &'d Value,
    /// The Path Item Object, whose parameters it shares.
    item: &'d Value,
}

impl OpenApi {
    pub fn parse(text: &str) -> Result<Self, String> {
        let root: Value = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(text).map_err(|cause| format!("it is not valid JSON: {cause}"))?,
            false => serde_saphyr::from_str(text).map_err(|error| {
                let cause = UserMessageFormatter.format_message(error.without_snippet());
                let line = error.location().map(|place| format!(" at line {}", place.line()));
                format!("it is neither JSON nor YAML: {cause}{}", line.unwrap_or_default())
            })?,
        };
        if root.get("openapi").or(root.get("swagger")).is_none() {
            return Err("it has no `openapi` or `swagger` version".into());
        }
        Ok(Self(root))
    }

    pub fn operations(&self) -> impl Iterator<Item = OpenApiOperation<'_>> {
        let paths = self.0["paths"].as_object().into_iter().flatten();
        paths.filter(|(path, _)| path.starts_with('/')).flat_map(move |(path, item)| {
            let item = self.resolve(item);
            METHODS.iter().filter_map(move |name| {
                let definition = item.get(name).filter(|definition| definition.is_object())?;
                // A fragment or query only tells two entries for one path apart.
                let path = path.split(['#', '?']).next().unwrap_or_default();
                let servers = self.servers([definition, item, &self.0]);
                let urls =
                    servers.iter().map(|server| [server.trim_end_matches('/'), path].concat()).collect();
                Some(OpenApiOperation {
                    method: name.to_ascii_uppercase().parse().ok()?,
                    urls,
                    definition,
                    item,
                })
            })
        })
    }

    /// The name and the schema of what an operation takes in its path, its query and the top of its body.
    pub fn parameters<'d>(&'d self, operation: &OpenApiOperation<'d>) -> Vec<(&'d str, &'d Value)> {
        let lists = [operation.item, operation.definition].map(|level| level["parameters"].as_array());
        let declared = lists.into_iter().flatten().flatten().map(|parameter| self.resolve(parameter));
        let (in_body, named): (Vec<_>, Vec<_>) = declared.partition(|parameter| parameter["in"] == "body");
        let named =
            named.into_iter().filter(|parameter| parameter["in"] != "header" && parameter["in"] != "cookie");
        // Swagger 2 puts a parameter's type on the parameter itself.
        let named =
            named.filter_map(|each| Some((each["name"].as_str()?, each.get("schema").unwrap_or(each))));
        let content = self.resolve(&operation.definition["requestBody"])["content"].as_object();
        let body = content.and_then(|content| content.values().next()).or(in_body.first().copied());
        let properties = body.and_then(|body| self.resolve(&body["schema"])["properties"].as_object());
        let properties = properties.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema));
        named.chain(properties).map(|(name, schema)| (name, self.resolve(schema))).collect()
    }

    /// What a `$ref` within this document stands for, or else the value itself.
    pub fn resolve<'d>(&'d self, value: &'d Value) -> &'d Value {
        let pointer = value["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        pointer.and_then(|pointer| self.0.pointer(pointer)).unwrap_or(value)
    }

    /// Those of the innermost level that names any.
    fn servers(&self, levels: [&Value; 3]) -> Vec<String> {
        let named =
            levels.into_iter().find_map(|level| level["servers"].as_array().filter(|all| !all.is_empty()));
        if let Some(servers) = named {
            return servers.iter().take(MAX_SERVERS).filter_map(with_default_variables).collect();
        }
        let host = self.0["host"].as_str().map(|host| format!("//{host}")).unwrap_or_default();
        vec![host + self.0["basePath"].as_str().unwrap_or_default()]
    }
}

impl<'d> OpenApiOperation<'d> {
    pub fn id(&self) -> Option<&'d str> {
        self.definition["operationId"].as_str()
    }
}

fn with_default_variables(server: &Value) -> Option<String> {
    let mut pieces = server["url"].as_str().filter(|url| url.len() <= MAX_SERVER_BYTES)?.split('{');
    let mut url = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}')?;
        url.extend([server["variables"][name]["default"].as_str()?, rest]);
        if url.len() > MAX_SERVER_BYTES {
            return None;
        }
    }
    Some(url)
}

const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const MAX_SERVERS: usize = 16;
const MAX_SERVER_BYTES: usize = 2048;
