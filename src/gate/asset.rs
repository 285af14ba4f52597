//! Images, styles, scripts and fonts, which a page needs by the dozen and no limit counts.

use crate::action::Target;
use crate::file_kind::FileKind;

/// Whether the path looks like an asset's, however it is read.
pub fn has_asset_path(target: &Target<'_>) -> bool {
    target.spellings().all(|path| FileKind::of(path) == Some(FileKind::Asset))
}

/// `essence` is a media type in lower case, without parameters.
pub fn is_asset_type(essence: &str) -> bool {
    let (kind, subtype) = essence.split_once('/').unwrap_or_default();
    let subtype = subtype.strip_prefix("x-").unwrap_or(subtype);
    matches!(kind, "image" | "font")
        || matches!(subtype, "css" | "javascript" | "ecmascript" | "wasm" | "vnd.ms-fontobject")
        || subtype.starts_with("font-")
}
