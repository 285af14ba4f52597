//! What a policy withholds from a page, for reports on a site.

use std::sync::Arc;

use encoding_rs::UTF_8;

use super::edit::Window;
use super::plan::{Planner, TextFate};
use super::tree::Kind;
use super::{PageError, Recipe, Rewriter, dom};
use crate::action::Interest;
use crate::policy::Policy;

/// The runs of text in `html` that an agent is not given, with their spaces collapsed.
pub fn withheld_text(policy: &Arc<Policy>, html: &str) -> Result<Vec<String>, PageError> {
    let rewriter = Rewriter::new(Arc::clone(policy), Interest::default(), "");
    let mut planner = Planner::new(&rewriter, policy.matcher().for_any_page(), &Recipe::html(), UTF_8);
    let mut tree = dom::parse(html.as_bytes(), UTF_8, false)?;
    let nodes = tree.fresh.clone();
    planner.visit_fresh(&mut tree, Window::whole(html.as_bytes()))?;

    let mut withheld = Vec::new();
    for node in nodes.into_iter().map(|id| &tree[id]).filter(|node| matches!(node.kind, Kind::Text)) {
        if node.parent.is_some_and(|parent| planner.fate(&tree, parent) == TextFate::Withheld) {
            let text = htmlize::unescape(html.get(node.source.clone()).unwrap_or_default());
            let words: Vec<_> = text.split_whitespace().collect();
            withheld.extend((!words.is_empty()).then(|| words.join(" ")));
        }
    }
    Ok(withheld)
}
