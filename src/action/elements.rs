//! The elements of a page that lead to requests, as the rewriter finds them.
//!
//! Attribute values have their entities decoded, and URLs are not yet resolved.

use std::sync::Arc;

use encoding_rs::Encoding;

use crate::policy::Decisions;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PageElements {
    /// The `href` of the first `<base>`.
    pub base: Option<String>,
    /// The page's charset, which a browser also submits its forms in.
    pub encoding: Option<&'static Encoding>,
    pub links: Vec<PageLink>,
    pub forms: Vec<PageForm>,
    pub media: Vec<MediaSource>,
    pub extent: Extent,
}

/// How much of a page some elements come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// A part of a stream, or a page that could not be read to its end.
    #[default]
    Piece,
    LastPiece,
}

impl PageElements {
    /// Roughly the bytes it takes in memory.
    pub fn weight(&self) -> usize {
        let links = self.links.iter().map(|link| 2 * size_of::<PageLink>() + link.href.len());
        let media = self.media.iter().map(|media| 2 * size_of::<MediaSource>() + media.src.len());
        let forms = self
            .forms
            .iter()
            .map(|form| 2 * size_of::<PageForm>() + form.action.as_ref().map_or(0, String::len));
        let controls = self.forms.iter().flat_map(|form| &form.controls).map(|control| {
            let texts = control.served.iter().chain(&control.name).chain(&control.choice);
            2 * size_of::<FormControl>() + texts.map(String::len).sum::<usize>()
        });
        links.chain(media).chain(forms).chain(controls).sum()
    }
}

/// An `<a>` or `<area>` with an `href`.
#[derive(Debug, Clone, PartialEq)]
pub struct PageLink {
    pub href: String,
    pub download: bool,
    /// `rel=ugc`: a visitor wrote it.
    pub user_generated: bool,
    pub decisions: Arc<Decisions>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PageForm {
    pub id: Option<String>,
    pub action: Option<String>,
    pub method: Option<String>,
    /// Those it contains and those tied to it by `form=`, in document order.
    pub controls: Vec<FormControl>,
    pub decisions: Arc<Decisions>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FormControl {
    pub name: Option<String>,
    pub kind: ControlKind,
    /// What a browser would send for it untouched: nothing for an unchecked box.
    pub served: Vec<String>,
    /// What a checkbox or radio button sends when it is checked.
    pub choice: Option<String>,
    pub disabled: bool,
    /// Whether `form=` or the parser ties it to a form that need not contain it. It then also inherits from it.
    pub tied: bool,
    pub decisions: Arc<Decisions>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ControlKind {
    /// Text inputs, `textarea`, `select`, checkboxes and radio buttons.
    Value,
    Password,
    Hidden,
    File,
    Submit {
        action: Option<String>,
        method: Option<String>,
        image: bool,
    },
    /// A link or a button whose script submits an ASP.NET Web Forms page. The control's name is what
    /// it puts in `__EVENTTARGET`, and its served value what it puts in `__EVENTARGUMENT`.
    Postback {
        is_link: bool,
    },
}

/// A source of a `<video>` or `<audio>`.
#[derive(Debug, Clone, PartialEq)]
pub struct MediaSource {
    pub src: String,
    pub decisions: Arc<Decisions>,
}
