//! `llms.txt`: a title, a summary, and sections of links.

use super::checks::lines;
use crate::diagnostic::Diagnostic;

pub fn check(text: &str, found: &mut Vec<Diagnostic>) {
    let mut lines = lines(text).filter(|(line, _)| !line.trim().is_empty()).peekable();
    let (title, span) = lines.next().unwrap_or(("", 0..0));
    let underlined = lines.peek().is_some_and(|(line, _)| line.trim().bytes().all(|b| b == b'='));
    if !title.trim().starts_with("# ") && !underlined {
        let looks_like_html = title.trim_start().starts_with('<');
        let help = if looks_like_html { "this looks like HTML" } else { "write it like `# Harbor Goods`" };
        found.push(
            Diagnostic::error("the file must start with the site's name as a title").at(span).help(help),
        );
        return;
    }
    let (mut in_section, mut in_code) = (false, false);
    for (line, span) in lines {
        in_code ^= line.trim_start().starts_with("```");
        if in_code {
            continue;
        }
        in_section |= line.starts_with("## ");
        let item = line.strip_prefix("- ").or_else(|| line.strip_prefix("* "));
        if line.starts_with("# ") {
            found.push(Diagnostic::warning("a second title").at(span).help("sections start with `##`"));
        } else if in_section && item.is_some_and(|item| !item.contains("](")) {
            let help = "items under a section are written `- [name](url): notes`";
            found.push(Diagnostic::warning("this item has no link").at(span).help(help));
        }
    }
}
