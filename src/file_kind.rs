//! What a path's extension says that it serves. No extension here is a page's.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// An image, style, script or font, which a page needs by the dozen.
    Asset,
    /// Text for programs, which may repeat what a page says.
    Data,
    /// Audio, video, an archive or another download.
    Binary,
}

impl FileKind {
    /// `None` if the path could be a page's.
    pub fn of(path: &str) -> Option<Self> {
        let extension = path.rsplit_once('.')?.1.as_bytes();
        let mut lower = [0; LONGEST_EXTENSION];
        let lower = lower.get_mut(..extension.len())?;
        lower.copy_from_slice(extension);
        lower.make_ascii_lowercase();
        match &*lower {
            b"avif" | b"bmp" | b"css" | b"eot" | b"gif" | b"ico" | b"jpeg" | b"jpg" | b"js" | b"jxl"
            | b"mjs" | b"otf" | b"png" | b"svg" | b"ttf" | b"wasm" | b"webp" | b"woff" | b"woff2" => {
                Some(Self::Asset)
            }
            b"atom" | b"csv" | b"json" | b"rss" => Some(Self::Data),
            b"7z" | b"aac" | b"bz2" | b"deb" | b"dmg" | b"exe" | b"flac" | b"gz" | b"iso" | b"m4a"
            | b"m4s" | b"m4v" | b"mkv" | b"mov" | b"mp3" | b"mp4" | b"ogg" | b"opus" | b"parquet"
            | b"pdf" | b"tar" | b"wav" | b"webm" | b"xz" | b"zip" | b"zst" => Some(Self::Binary),
            _ => None,
        }
    }
}

const LONGEST_EXTENSION: usize = "parquet".len();
