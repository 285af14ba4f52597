//! Finding a request among thousands of operations, by the segments of its path.

use foldhash::HashMap;
use http::Method;

use crate::action::Target;
use crate::discovery::ApiOperation;
use crate::header::without_port;
use crate::path_pattern::segments;

#[derive(Debug, Default)]
pub struct OperationTree {
    /// Those whose path ends here.
    operations: Vec<ApiOperation>,
    literal: HashMap<String, Self>,
    /// For segments with a placeholder, by the text before and after it.
    templated: HashMap<(String, String), Self>,
}

impl OperationTree {
    pub fn new(operations: Vec<ApiOperation>) -> Self {
        let mut root = Self::default();
        for operation in
            operations.into_iter().filter(|operation| segments(&operation.path).count() <= MAX_DEPTH)
        {
            let node = segments(&operation.path).fold(&mut root, |node, segment| {
                match segment.split_once('{').zip(segment.rsplit_once('}')) {
                    Some(((before, _), (_, after))) => {
                        node.templated.entry((before.into(), after.into())).or_default()
                    }
                    None => node.literal.entry(segment.into()).or_default(),
                }
            });
            node.operations.push(operation);
        }
        root
    }

    pub fn contains(&self, method: &Method, host: &str, target: &Target<'_>) -> bool {
        let takes = |own: &Method| own == method || own == Method::GET && method == Method::HEAD;
        let fits = |operation: &ApiOperation| {
            operation.method.as_ref().is_none_or(takes)
                && operation.host.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(without_port(host)))
                && operation.query.as_ref().is_none_or(|own| own == target.query.unwrap_or_default())
        };
        // Escapes and dot segments leave more than one reading, and each must be an operation.
        target.normal_paths().all(|path| self.reaches(segments(path), &fits))
    }

    fn reaches<'p>(
        &self,
        mut path: impl Iterator<Item = &'p str> + Clone,
        fits: &impl Fn(&ApiOperation) -> bool,
    ) -> bool {
        let Some(segment) = path.next() else { return self.operations.iter().any(fits) };
        let fills = |(before, after): &(String, String)| {
            let value =
                segment.strip_prefix(before.as_str()).and_then(|rest| rest.strip_suffix(after.as_str()));
            value.is_some_and(|value| !value.is_empty())
        };
        let templated = self.templated.iter().filter(|(around, _)| fills(around)).map(|(_, node)| node);
        self.literal.get(segment).into_iter().chain(templated).any(|node| node.reaches(path.clone(), fits))
    }
}

/// The tree is walked and dropped by recursion.
const MAX_DEPTH: usize = 64;
