//! The groups of element names that the HTML parser treats alike.

/// How the parser treats an element, as far as nesting goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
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
    /// `<html>`, `<head>` and `<body>`.
    Frame,
    /// Changes how the rest of the page is parsed.
    Exotic,
    Other,
}

/// `name` is in lower case.
pub(super) fn group(name: &[u8]) -> Group {
    match name {
        b"address" | b"article" | b"aside" | b"blockquote" | b"center" | b"details" | b"dialog" | b"dir"
        | b"div" | b"dl" | b"fieldset" | b"figcaption" | b"figure" | b"footer" | b"header" | b"hgroup"
        | b"listing" | b"main" | b"menu" | b"nav" | b"ol" | b"pre" | b"search" | b"section" | b"summary"
        | b"ul" => Group::Block,
        b"p" => Group::Paragraph,
        [b'h', b'1'..=b'6'] => Group::Heading,
        b"li" | b"dd" | b"dt" => Group::Item,
        b"form" => Group::Form,
        b"a" | b"b" | b"big" | b"code" | b"em" | b"font" | b"i" | b"nobr" | b"s" | b"small" | b"strike"
        | b"strong" | b"tt" | b"u" => Group::Formatting,
        b"button" | b"select" => Group::Widget,
        b"option" | b"optgroup" => Group::Option,
        b"rb" | b"rp" | b"rt" | b"rtc" => Group::Annotation,
        b"applet" | b"marquee" | b"object" | b"template" => Group::Barrier,
        b"table" => Group::Table,
        b"colgroup" | b"tbody" | b"tfoot" | b"thead" | b"tr" => Group::Rows,
        b"caption" | b"td" | b"th" => Group::Cell,
        b"area" | b"base" | b"basefont" | b"bgsound" | b"br" | b"col" | b"embed" | b"hr" | b"img"
        | b"input" | b"keygen" | b"link" | b"meta" | b"param" | b"source" | b"track" | b"wbr" => Group::Void,
        b"iframe" | b"noembed" | b"noframes" | b"script" | b"style" | b"textarea" | b"title" => Group::Raw,
        b"math" | b"svg" => Group::Foreign,
        b"body" | b"head" | b"html" => Group::Frame,
        b"frame" | b"frameset" | b"image" | b"isindex" | b"plaintext" | b"xmp" => Group::Exotic,
        _ => Group::Other,
    }
}
