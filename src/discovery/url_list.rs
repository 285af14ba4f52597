//! The pages that a sitemap, a feed or an `llms.txt` lists.

use url::Url;

/// The URLs in one list, by what they are.
#[derive(Debug, Default)]
pub struct UrlList {
    /// The entries of an index.
    pub sitemaps: Vec<Url>,
    /// Those of a sitemap, in XML or one to a line.
    pub locations: Vec<Url>,
    /// Those of a feed or of Markdown, which may well be other sites'.
    pub links: Vec<Url>,
}

impl UrlList {
    /// What is no URL is skipped. `base` is the list's own.
    pub fn parse(text: &str, base: &Url) -> Self {
        let mut list = Self::default();
        if !text.trim_start().starts_with('<') {
            list.locations
                .extend(text.lines().filter_map(|line| Url::parse(line).ok().filter(Url::has_host)));
            let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next());
            list.links.extend(targets.filter_map(|target| base.join(target).ok()));
            return list;
        }
        let (text, mut is_index) = (text.replace("<![CDATA[", "").replace("]]>", ""), false);
        let start_tags = text.split('<').filter(|markup| !markup.starts_with('/'));
        for (tag, content) in start_tags.filter_map(|markup| markup.split_once('>')) {
            let name = tag.split_ascii_whitespace().next().unwrap_or_default();
            let (prefix, name) = name.split_once(':').unwrap_or(("", name));
            let href = || tag.split_once("href=")?.1.split(['"', '\'']).nth(1);
            let url = |written: &str| base.join(&htmlize::unescape_attribute(written)).ok();
            match name {
                "sitemapindex" => is_index = true,
                "loc" if is_index => list.sitemaps.extend(url(content)),
                "loc" if prefix != "image" => list.locations.extend(url(content)),
                "link" => {
                    list.links.extend(href().or(Some(content).filter(|c| c.contains('/'))).and_then(url))
                }
                _ => {}
            }
        }
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_kind_of_list_is_read() {
        for (text, expected) in [
            ("<?xml?><s:sitemapindex><s:loc>/a.xml.gz</s:loc></s:sitemapindex>", ["/a.xml.gz", "", ""]),
            ("<urlset><loc >\n<![CDATA[http://a.test/b]]></loc><image:loc>/c</image:loc>", ["", "/b", ""]),
            (
                "<urlset><s:loc>/b?c=1&amp;copy=2</s:loc><xhtml:link href='/de'/>",
                ["", "/b?c=1&copy=2", "/de"],
            ),
            ("http://a.test/1\r\n\r\nnote: text\r\nhttp://a.test/2", ["", "/1/2", ""]),
            ("<rss><item><link>http://a.test/post</link></item>", ["", "", "/post"]),
            ("<feed><entry><link rel=\"alternate\" href=\"/post\"/></entry>", ["", "", "/post"]),
            ("# Site\n- [Guide](/guide \"title\"): notes", ["", "", "/guide"]),
        ] {
            let list = UrlList::parse(text, &"http://a.test/".parse().unwrap());
            let local = |urls: Vec<Url>| urls.iter().map(|url| &url.as_str()[13..]).collect::<String>();
            assert_eq!([list.sitemaps, list.locations, list.links].map(local), expected, "{text}");
        }
    }
}
