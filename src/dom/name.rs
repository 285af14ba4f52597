//! Element names as numbers, and the groups of them that the parser treats alike.

use std::sync::LazyLock;

use foldhash::HashMap;

/// An element's name. One that the parser has no rule for means something only in its own tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u16);

/// How the parser treats an element, as far as nesting goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// Closes an open `<p>`.
    Block,
    Paragraph,
    Heading,
    Item,
    Form,
    /// Left open, it is opened again in the blocks that follow.
    Formatting,
    /// `<button>` and `<select>`, which close an open one of their name.
    Widget,
    Option,
    Annotation,
    /// End tags inside it do not reach past it.
    Barrier,
    Table,
    /// Holds rows or cells.
    Rows,
    Cell,
    Void,
    /// Holds text, not markup.
    Raw,
    Foreign,
    /// `<html>` and what it holds.
    Frame,
    Other,
}

macro_rules! names {
    ($($group:ident: $($name:ident)+;)+) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the constants")]
        enum Position { $($($name,)+)+ }

        #[allow(dead_code, reason = "many are known only for their group")]
        impl Name {
            $($(pub const $name: Self = Self(Position::$name as u16);)+)+
        }

        const SPELLINGS: &[&str] = &[$($(stringify!($name),)+)+];
        const GROUPS: &[Group] = &[$($({ let _ = Position::$name; Group::$group },)+)+];
    };
}

names! {
    Block: ADDRESS ARTICLE ASIDE BLOCKQUOTE CENTER DETAILS DIALOG DIR DIV DL FIELDSET FIGCAPTION FIGURE FOOTER
        HEADER HGROUP LISTING MAIN MENU NAV OL PRE SEARCH SECTION SUMMARY UL;
    Paragraph: P;
    Heading: H1 H2 H3 H4 H5 H6;
    Item: LI DD DT;
    Form: FORM;
    Formatting: A B BIG CODE EM FONT I NOBR S SMALL STRIKE STRONG TT U;
    Widget: BUTTON SELECT;
    Option: OPTION OPTGROUP;
    Annotation: RB RP RT RTC;
    Barrier: APPLET MARQUEE OBJECT TEMPLATE;
    Table: TABLE;
    Rows: COLGROUP TBODY TFOOT THEAD TR;
    Cell: CAPTION TD TH;
    Void: AREA BASE BASEFONT BGSOUND BR COL EMBED FRAME HR IMG INPUT KEYGEN LINK META PARAM SOURCE TRACK WBR;
    Raw: IFRAME NOEMBED NOFRAMES PLAINTEXT SCRIPT STYLE TEXTAREA TITLE XMP;
    Foreign: MATH SVG;
    Frame: BODY FRAMESET HEAD HTML;
    Other: ANNOTATION_XML AUDIO DESC FOREIGNOBJECT G IMAGE LABEL MALIGNMARK MGLYPH MI MN MO MS MTEXT NOSCRIPT
        PATH RUBY SPAN SUB SUP TIME USE VAR VIDEO;
}

impl Name {
    /// Equal to no element's name.
    pub(super) const NONE: Self = Self(u16::MAX);

    /// `None` for a name that differs from tree to tree. `name` is in lower case.
    pub fn known(name: &str) -> Option<Self> {
        KNOWN.by_spelling.get(name).copied()
    }

    /// Counts from zero, with the known names first.
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn is_known(self) -> bool {
        self.index() < GROUPS.len()
    }

    pub fn group(self) -> Group {
        GROUPS.get(self.index()).copied().unwrap_or(Group::Other)
    }
}

/// The names in one tree.
pub(super) struct Names {
    known: &'static KnownNames,
    /// As they are written, in whatever case.
    by_source: HashMap<Box<[u8]>, Name>,
    others: Vec<Box<str>>,
    /// Roughly what they take in memory.
    pub bytes: usize,
}

impl Names {
    pub fn new() -> Self {
        Self { known: &KNOWN, by_source: HashMap::default(), others: Vec::new(), bytes: 0 }
    }

    /// The name that takes the first `length` bytes of `text`.
    #[inline(always)]
    pub fn intern(&mut self, text: &[u8], length: usize) -> Name {
        if let (Some(&word), 1..=8) = (text.first_chunk(), length) {
            let key = u64::from_le_bytes(word) << (64 - 8 * length);
            let (known, name) = self.known.short[slot(key)];
            if known == key {
                return name;
            }
        }
        self.intern_other(&text[..length])
    }

    pub fn spelling(&self, name: Name) -> &str {
        let other = || self.others.get(name.index() - SPELLINGS.len());
        self.known.spellings.get(name.index()).or_else(other).map_or("", |spelling| spelling)
    }

    fn intern_other(&mut self, source: &[u8]) -> Name {
        if let Some(&name) = self.by_source.get(source) {
            return name;
        }
        let lower = source.to_ascii_lowercase();
        let spelling = String::from_utf8_lossy(&lower).replace('\0', "\u{fffd}");
        let name =
            Name::known(&spelling).or_else(|| self.by_source.get(&*lower).copied()).unwrap_or_else(|| {
                self.others.push(spelling.into());
                Name((SPELLINGS.len() + self.others.len() - 1) as u16)
            });
        self.by_source.extend([(lower.into(), name), (source.into(), name)]);
        self.bytes += 3 * source.len() + BYTES_PER_NAME;
        name
    }
}

struct KnownNames {
    spellings: Vec<Box<str>>,
    by_spelling: HashMap<Box<str>, Name>,
    /// Those of up to eight bytes, each at the high end of a word. Of two with one slot, the first has it.
    short: [(u64, Name); 1 << SLOT_BITS],
}

static KNOWN: LazyLock<KnownNames> = LazyLock::new(|| {
    let spell = |constant: &&str| constant.to_ascii_lowercase().replace('_', "-").into();
    let spellings: Vec<Box<str>> = SPELLINGS.iter().map(spell).collect();
    let by_spelling: HashMap<_, _> = spellings.iter().cloned().zip((0..).map(Name)).collect();
    let mut short = [(0, Name::NONE); 1 << SLOT_BITS];
    for spelling in spellings.iter().rev().filter(|spelling| spelling.len() <= 8) {
        let key = spelling.bytes().fold(0, |key, byte| key >> 8 | u64::from(byte) << 56);
        short[slot(key)] = (key, by_spelling[spelling]);
    }
    KnownNames { spellings, by_spelling, short }
});

fn slot(key: u64) -> usize {
    ((key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
}

const SLOT_BITS: u32 = 10;
/// High enough that a tree's budget runs out before its names do.
const BYTES_PER_NAME: usize = 512;
