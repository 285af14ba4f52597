//! Images, styles, scripts and fonts, which a page needs by the dozen and no limit counts.

use crate::action::Target;

/// Whether the path looks like an asset's, however it is read.
pub fn has_asset_path(target: &Target<'_>) -> bool {
    target.spellings().all(|path| {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        extension.len() <= 5 && EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
    })
}

/// `essence` is a media type in lower case, without parameters.
pub fn is_asset_type(essence: &str) -> bool {
    let (kind, subtype) = essence.split_once('/').unwrap_or_default();
    let subtype = subtype.strip_prefix("x-").unwrap_or(subtype);
    matches!(kind, "image" | "font")
        || matches!(subtype, "css" | "javascript" | "ecmascript" | "wasm" | "vnd.ms-fontobject")
        || subtype.starts_with("font-")
}

const EXTENSIONS: [&str; 19] = [
    "css", "js", "mjs", "wasm", "png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "bmp", "jxl",
    "woff", "woff2", "ttf", "otf", "eot",
];
