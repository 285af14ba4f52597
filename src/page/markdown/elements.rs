//! What each element becomes.

use std::borrow::Cow;

use super::Converter;
use super::writer::{Gap, MarkdownWriter};
use crate::dom::{ElementRef, Group, Name};

impl<'t> Converter<'t> {
    /// By the markup alone: style sheets are not read.
    pub(super) fn is_hidden(&self, element: ElementRef<'t>) -> bool {
        let never_shown = match element.name() {
            "audio" | "datalist" | "head" | "iframe" | "noembed" | "noframes" | "rp" | "script" | "style" => {
                true
            }
            "title" | "video" => true,
            "annotation" | "annotation-xml" | "defs" | "desc" | "metadata" | "symbol" => !element.is_html(),
            "dialog" => !element.has("open"),
            _ => element.hides_content(),
        };
        never_shown
            || element.attr("hidden").is_some_and(|hidden| !hidden.eq_ignore_ascii_case("until-found"))
            || element.has("style")
                && (is_styled(element, "display", "none") || is_styled(element, "visibility", "hidden"))
    }

    pub(super) fn element(&mut self, element: ElementRef<'t>) -> Option<()> {
        let is_struck = matches!(element.name(), "del" | "s" | "strike")
            || is_styled(element, "text-decoration", "line-through");
        if is_struck && !self.out.is_marked("~~") {
            self.out.open_mark("~~", "~~");
            self.unstruck(element)?;
            self.out.close_mark();
            return Some(());
        }
        self.unstruck(element)
    }

    fn unstruck(&mut self, element: ElementRef<'t>) -> Option<()> {
        match element.name() {
            "a" => return self.link(element),
            "b" | "strong" => return self.marked(element, "**", "**"),
            "em" | "i" => return self.marked(element, "*", "*"),
            // Markdown has no way to say these, and a model reads them as they are.
            "sub" => return self.marked(element, "<sub>", "</sub>"),
            "sup" => return self.marked(element, "<sup>", "</sup>"),
            "q" => return self.marked(element, "“", "”"),
            "rt" => return self.marked(element, "(", ")"),
            "code" | "kbd" | "samp" | "tt"
                if element.descendants().all(|inner| matches!(inner.name(), "span" | "wbr")) =>
            {
                return self.code(element);
            }
            "listing" | "plaintext" | "pre" | "xmp" => return self.code_block(element),
            "ol" | "ul" | "menu" | "dir" => return self.list(element),
            "table" => return self.table(element),
            "blockquote" => return self.block(element, "> ".into()),
            "select" => self.select(element),
            "br" => self.out.gap(Gap::Break),
            "hr" if self.out.is_one_line() => self.out.gap(Gap::Paragraph),
            "hr" => self.out.lines(["---"].into_iter()),
            "img" => self.image(element),
            "input" => self.input(element),
            _ if !element.is_html() => return self.foreign(element),
            "button" | "label" | "textarea" => return self.between(element, Gap::Space),
            "legend" => return self.between(element, Gap::Paragraph),
            name => match element.local_name().group() {
                Group::Heading => {
                    let outer = self.out.begin_one_line();
                    self.block(element, "#".repeat(name[1..].parse().unwrap_or(1)) + " ")?;
                    self.out.end_one_line(outer);
                }
                Group::Block | Group::Paragraph | Group::Item | Group::Form | Group::Rows | Group::Cell => {
                    return self.between(element, Gap::Paragraph);
                }
                _ if is_styled(element, "display", "block") => return self.between(element, Gap::Space),
                _ => return self.children(element.id),
            },
        }
        Some(())
    }

    pub(super) fn between(&mut self, element: ElementRef<'t>, gap: Gap) -> Option<()> {
        self.out.gap(gap);
        self.children(element.id)?;
        self.out.gap(gap);
        Some(())
    }

    fn block(&mut self, element: ElementRef<'t>, marker: String) -> Option<()> {
        self.out.open_block(marker);
        self.between(element, Gap::Paragraph)?;
        self.out.close_block();
        Some(())
    }

    fn marked(
        &mut self,
        element: ElementRef<'t>,
        opening: &'static str,
        closing: impl Into<Cow<'static, str>>,
    ) -> Option<()> {
        if opening.starts_with('*') && self.out.is_marked(opening) {
            return self.children(element.id);
        }
        self.out.open_mark(opening, closing);
        self.children(element.id)?;
        self.out.close_mark();
        Some(())
    }

    /// A link that leads nowhere is just its text. A denied one has lost its target.
    fn link(&mut self, link: ElementRef<'t>) -> Option<()> {
        let Some(target) = self.attr(link, "href").and_then(destination).filter(|_| !self.out.is_marked("["))
        else {
            return self.children(link.id);
        };
        let (outer, length) = (self.out.begin_one_line(), self.out.len());
        self.out.open_mark("[", format!("]({target})"));
        self.children(link.id)?;
        if self.out.len() == length {
            // An icon.
            self.out
                .text(self.attr(link, "aria-label").or_else(|| self.attr(link, "title")).unwrap_or_default());
        }
        self.out.close_mark();
        self.out.end_one_line(outer);
        Some(())
    }

    fn image(&mut self, image: ElementRef<'t>) {
        let alt = self.attr(image, "alt").unwrap_or_default();
        // A picture that is loaded late has a placeholder in `src`.
        let first_of_set = || {
            self.attr(image, "srcset")?.split_ascii_whitespace().next().map(|url| url.trim_end_matches(','))
        };
        let sources = ["data-src", "src"].into_iter().filter_map(|name| self.attr(image, name));
        let is_pixel = ["width", "height"].iter().all(|side| matches!(image.attr(side), Some("0" | "1")));
        match sources.chain(first_of_set()).find_map(destination).filter(|_| !is_pixel) {
            Some(source) => {
                let mut label = MarkdownWriter::default();
                label.text(alt);
                self.out.verbatim(&format!("![{}]({source})", label.finish()));
            }
            None => self.out.text(alt),
        }
    }

    fn list(&mut self, list: ElementRef<'t>) -> Option<()> {
        let is_item = |element: &ElementRef| element.is(Name::LI);
        let integer =
            |element: ElementRef, name| element.attr(name)?.trim().parse::<i32>().ok().map(i64::from);
        let step = if list.has("reversed") { -1 } else { 1 };
        let first = || {
            if step < 0 { self.shown_children(list).into_iter().filter(is_item).count() as i64 } else { 1 }
        };
        let (mut number, length) = (integer(list, "start").unwrap_or_else(first), self.out.len());
        let is_nested = list.parent().is_some_and(|parent| is_item(&parent));
        self.out.gap(if is_nested { Gap::Line } else { Gap::Paragraph });
        for id in self.tree.children(list.id) {
            let Some(item) = self.tree.element(id).filter(|item| is_item(item) && !self.is_hidden(*item))
            else {
                self.node(id)?;
                continue;
            };
            number = integer(item, "value").unwrap_or(number);
            if self.out.len() > length {
                self.out.next_item();
            }
            self.out.open_block(if list.is(Name::OL) {
                ordinal(number, list.attr("type"))
            } else {
                "- ".into()
            });
            match is_styled(item, "text-decoration", "line-through") {
                true => self.deeper(|converter| converter.marked(item, "~~", "~~"))?,
                false => self.deeper(|converter| converter.children(id))?,
            }
            self.out.close_block();
            self.out.gap(Gap::Line);
            number += step;
        }
        self.out.gap(Gap::Paragraph);
        Some(())
    }

    fn code(&mut self, element: ElementRef<'t>) -> Option<()> {
        let mut code = String::new();
        self.preformatted(element, &mut code)?;
        self.code_span(&code);
        Some(())
    }

    fn code_span(&mut self, code: &str) {
        let words = code.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        let (fence, space) = (fence(&words, 1), if words.contains('`') { " " } else { "" });
        let gap = |is_spaced| if is_spaced { Gap::Space } else { Gap::None };
        self.out.gap(gap(code.starts_with(char::is_whitespace)));
        if !words.is_empty() {
            self.out.verbatim(&format!("{fence}{space}{words}{space}{fence}"));
        }
        self.out.gap(gap(code.ends_with(char::is_whitespace)));
    }

    fn code_block(&mut self, element: ElementRef<'t>) -> Option<()> {
        let mut code = String::new();
        self.preformatted(element, &mut code)?;
        if self.out.is_one_line() {
            for line in code.lines() {
                self.out.gap(Gap::Line);
                self.code_span(line);
            }
        } else if !code.trim().is_empty() {
            let classes = [element.first_child(), Some(element)].into_iter().filter_map(|e| e?.attr("class"));
            let language = classes.flat_map(str::split_ascii_whitespace).find_map(|class| {
                class
                    .strip_prefix("language-")
                    .or(class.strip_prefix("lang-"))
                    .filter(|name| !name.contains('`'))
            });
            let fence = fence(&code, 3);
            let opening = format!("{fence}{}", language.unwrap_or_default());
            self.out.lines([&*opening].into_iter().chain(code.trim_end().lines()).chain([&*fence]));
        }
        self.out.gap(Gap::Paragraph);
        Some(())
    }

    /// Collects text with its spaces. Highlighters end lines with `<br>`, or make each a block.
    fn preformatted(&mut self, parent: ElementRef<'t>, code: &mut String) -> Option<()> {
        for id in self.tree.children(parent.id) {
            let Some(element) = self.tree.element(id).filter(|&element| !self.is_hidden(element)) else {
                code.extend(self.text(id).map(|text| text.replace('\u{a0}', " ")));
                continue;
            };
            let is_line = matches!(element.name(), "div" | "li" | "p" | "tr");
            let end_line = |code: &mut String| {
                code.extend((is_line && !code.is_empty() && !code.ends_with('\n')).then_some('\n'))
            };
            end_line(code);
            code.push_str(match element.name() {
                "br" => "\n",
                "sup" => "^",
                "sub" => "_",
                _ => "",
            });
            self.deeper(|converter| converter.preformatted(element, code))?;
            end_line(code);
        }
        Some(())
    }

    fn input(&mut self, input: ElementRef<'t>) {
        self.out.gap(if input.has_type(&["hidden"]) { Gap::None } else { Gap::Space });
        if input.has_type(&["checkbox", "radio"]) {
            self.out.verbatim(if input.has("checked") { "[x]" } else { "[ ]" });
        } else if input.has_type(&["hidden", "password", "file", "range", "color"]) {
            return;
        } else {
            self.out.text(
                self.attr(input, if input.has_type(&["image"]) { "alt" } else { "value" })
                    .unwrap_or_default(),
            );
        }
        self.out.gap(Gap::Space);
    }

    /// Its choices, with the chosen one in bold.
    fn select(&mut self, select: ElementRef<'t>) {
        let length = self.out.len();
        self.out.gap(Gap::Space);
        for option in select.descendants().filter(|option| option.is(Name::OPTION)) {
            let label = self.own_text(option);
            if !label.trim().is_empty() && !self.is_hidden(option) {
                self.out.text(if self.out.len() > length { " / " } else { "" });
                let mark = if option.has("selected") { "**" } else { "" };
                self.out.open_mark(mark, mark);
                self.out.text(&label);
                self.out.close_mark();
            }
        }
        self.out.gap(Gap::Space);
    }

    /// A formula as its TeX if it has that, or else on one line. Of a drawing, only its text.
    fn foreign(&mut self, element: ElementRef<'t>) -> Option<()> {
        let signs: &[&str] = match element.name() {
            "math" => {
                let is_tex = |inner: &ElementRef| inner.attr("encoding") == Some("application/x-tex");
                let tex = self
                    .attr(element, "alttext")
                    .map(str::to_owned)
                    .or_else(|| Some(self.own_text(element.descendants().find(is_tex)?)));
                let Some(tex) = tex.filter(|tex| !tex.trim().is_empty()) else {
                    return self.children(element.id);
                };
                self.out.verbatim(&format!("${}$", tex.split_whitespace().collect::<Vec<_>>().join(" ")));
                return Some(());
            }
            "mfrac" => &["", "/"],
            "msup" | "mover" => &["", "^"],
            "msub" | "munder" => &["", "_"],
            "msubsup" | "munderover" => &["", "_", "^"],
            "mroot" => &["", "^1/"],
            "msqrt" => return self.marked(element, "√(", ")"),
            "text" | "mtd" | "foreignobject" => return self.between(element, Gap::Space),
            "mtr" => return self.marked(element, "(", ")"),
            _ => return self.children(element.id),
        };
        for (part, sign) in self.shown_children(element).into_iter().zip(signs) {
            let (opening, closing) = if part.first_child().is_some() { ("(", ")") } else { ("", "") };
            self.out.verbatim(&format!("{sign}{opening}"));
            self.node(part.id)?;
            self.out.verbatim(closing);
        }
        Some(())
    }
}

/// Whether its `style` attribute last gives a property, or a part of one, a value with this word in it.
fn is_styled(element: ElementRef, property: &str, word: &str) -> bool {
    let Some(style) = element.attr("style") else { return false };
    let is_named = |name: &str| name.trim().trim_end_matches("-line").eq_ignore_ascii_case(property);
    let declared = style
        .rsplit(';')
        .filter_map(|declaration| declaration.split_once(':'))
        .find(|(name, _)| is_named(name));
    declared.is_some_and(|(_, value)| {
        value.split([' ', '!', '\n', '\t']).any(|own| own.eq_ignore_ascii_case(word))
    })
}

/// A URL as it stands in a link, unescaped so that a model can copy it. `None` for an embedded picture, which
/// would cost thousands of tokens, and for a script.
fn destination(url: &str) -> Option<String> {
    let url = url.trim_ascii();
    let scheme = url.split_once(':').map_or("", |(scheme, _)| scheme);
    if url.is_empty() || scheme.eq_ignore_ascii_case("data") || scheme.eq_ignore_ascii_case("javascript") {
        return None;
    }
    if !url.bytes().any(|byte| byte <= b' ' || matches!(byte, b'(' | b')' | b'<' | b'>')) {
        return Some(url.to_owned());
    }
    Some(format!("<{}>", url.replace(['\t', '\n', '\r'], "").replace('<', "%3C").replace('>', "%3E")))
}

/// More backticks than `code` has in a row.
fn fence(code: &str, at_least: usize) -> String {
    "`".repeat(code.split(|letter| letter != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(at_least))
}

/// The marker of an item in a numbered list. Other text may refer to it by its letter.
fn ordinal(number: i64, kind: Option<&str>) -> String {
    const ROMAN: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    let label = match (kind, number) {
        (Some("a" | "A"), 1..=26) => char::from(b'a' + number as u8 - 1).to_string(),
        (Some("i" | "I"), 1..40) => "x".repeat(number as usize / 10) + ROMAN[number as usize % 10],
        _ => return format!("{number}. "),
    };
    format!("- {}. ", if matches!(kind, Some("A" | "I")) { label.to_ascii_uppercase() } else { label })
}
