//! The page that a request came from, when the verdict may depend on it.

use super::asset::has_asset_path;
use super::request::is_read;
use super::subresource::is_for_asset;
use super::{Gate, Request};
use crate::action::{Learned, Target};

impl Gate {
    /// The path of the page that the `Referer` names, if that page could matter and is not known.
    pub(crate) fn missing_page<'r>(&self, request: &Request<'r>, learned: &Learned) -> Option<&'r str> {
        let (interest, head) = (&self.interest, request.head);
        let could_matter = match is_read(&head.method) {
            true => interest.links || interest.media || interest.forms && head.uri.query().is_some(),
            false => interest.postbacks(),
        };
        let page = could_matter.then(|| request.referring_page(&self.hosts))??;
        let is_incidental = is_for_asset(head) || has_asset_path(&request.target()) || request.is_prefetch();
        (!(is_read(&head.method) && is_incidental || learned.knows_page(interest, page)))
            .then(|| Target::new(page).path)
    }
}
