//! `agent_lists`: files are read now, and a URL gives its last fetched copy.

use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;

use super::Inputs;
use crate::diagnostic::Source;
use crate::fetch::restore_saved_feeds;
use crate::identity::{AgentList, Catalogue, Evidence, Feed, FeedKind, ListSource};

/// Returns the fetched lists, which are kept fresh for as long as they are held.
pub(super) fn add_to(
    catalogue: &mut Catalogue,
    sources: &[ListSource],
    evidence: &Evidence,
    (base, state_dir): (&Path, Option<&Path>),
    inputs: &mut Inputs,
) -> anyhow::Result<Vec<Arc<Feed>>> {
    let mut feeds = Vec::new();
    for source in sources {
        let list = match source {
            ListSource::File(path) => {
                let file = Source::read(&inputs.locate(&base.join(path)))?;
                Some(AgentList::parse(&file.text).map_err(|cause| anyhow!("{}: {cause}", file.name))?)
            }
            ListSource::Feed(url) => {
                let feed = feeds.push_mut(evidence.feed(FeedKind::Agents, url));
                restore_saved_feeds([&*feed], state_dir);
                feed.agents()
            }
        };
        list.inspect(|list| catalogue.add_list(list));
    }
    catalogue.is_open = !feeds.is_empty();
    Ok(feeds)
}
