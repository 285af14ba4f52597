//! With scripts off, the tagged elements are those that Chromium finds, and the Markdown says what it shows.

use std::collections::HashMap;
use std::io::Read;

use axum::Router;
use axum::http::Uri;
use doorward::page::{PageFormat, Withhold};
use doorward::policy::Verb;
use serde_json::json;

use super::*;
use crate::browser::{Browser, Options};
use crate::support::{Origin, deny};

/// Each row is one policy, with a verb for each selector.
const SELECTORS: [&str; 5] = [
    "a[href^='/wiki/'] ; a[href$='.png' i] ; a[href*='&y'] ; [rel~=nofollow] ; form input ; input[type=text] ; \
     #second, #footer ; img[alt=''] ; svg path ; h1 ; video ; button.b ; area ; [lang|=en]:not(html) ; a[href^='#']",
    ".a ; .B ; .a.b ; nav a ; .reference a ; .b:not(.a) ; a:not(a.b) ; :is(h2, h3) ; span[id] ; code ; \
     a:any-link ; input[required] ; [viewBox] ; linearGradient ; meta[name]",
    "h2 + p ; h1 ~ p ; li:first-child ; li:last-child ; p:nth-of-type(2n) ; tr:nth-last-child(2) ; a:only-child ; \
     div:empty ; :root ; table > tbody > tr ; tbody ; body > * ; li:nth-child(odd of .a) ; td:first-of-type ; \
     dd:last-of-type",
    "div:has(> p) ; p:has(a[href]) ; h2:has(+ p) ; :where(ul, ol) > li ; :not(ul > *) ; :is(nav, table) :is(a, td) ; \
     noscript * ; head > * ; dl > dd, dt ; select option ; form > * ; colgroup ; svg > * ; img:only-of-type ; \
     li:not(:has(a))",
    "body ; html ; head ; p ; li ; td ; a ; b ; span ; div.a ; table a ; noscript img ; form ; option ; template",
];

/// For each selector, the positions of its elements in the document.
const FIND: &str = "const all = new Map([...document.querySelectorAll('*')].map((element, n) => [element, n])); \
    return arguments[0].map(selector => [...document.querySelectorAll(selector)].map(element => all.get(element)))";

#[tokio::test(flavor = "multi_thread")]
async fn tagged_elements_are_those_that_chromium_finds() {
    let sloppy = include_str!("sloppy.html");
    let mut pages = real_pages();
    pages.push(("sloppy".to_owned(), sloppy.to_owned()));
    pages.push(("sloppy, in quirks mode".to_owned(), sloppy.replace("<!doctype html>", "")));
    let rows = SELECTORS.map(|row| row.split(" ; ").zip(&Verb::EVERY[1..]).collect::<Vec<_>>());

    let mut served = HashMap::new();
    let options =
        RewriteOptions { content_type: HTML, withhold: Withhold::Nothing, ..RewriteOptions::html() };
    for (number, (_, page)) in pages.iter().enumerate() {
        served.insert(format!("/{number}"), Bytes::from(page.clone()));
        for (row, rules) in rows.iter().enumerate() {
            let rules: Vec<_> = rules.iter().map(|(selector, verb)| deny(verb.name(), selector)).collect();
            served.insert(format!("/{number}/{row}"), rewrite(&rewriter(&rules), &options, page).unwrap());
        }
    }
    let headers = [("content-type", HTML), ("content-security-policy", "default-src 'none'")];
    let serve = async move |uri: Uri| (headers, served.get(uri.path()).cloned().unwrap_or_default());
    let origin = Origin::start(Router::new().fallback(serve)).await;
    let browser = Browser::start(Options { no_scripts: true, ..Options::default() }).await;
    let find = async |path: String, selectors: Vec<String>| -> Vec<Vec<usize>> {
        browser.visit(&format!("{}{path}", origin.url())).await;
        serde_json::from_value(browser.execute(FIND, vec![json!(selectors)]).await.unwrap()).unwrap()
    };

    let mut differences = Vec::new();
    for (number, (name, _)) in pages.iter().enumerate() {
        let selectors = rows.iter().flatten().map(|(selector, _)| (*selector).to_owned()).collect();
        let mut expected = find(format!("/{number}"), selectors).await.into_iter();
        for (row, rules) in rows.iter().enumerate() {
            let tags = rules.iter().map(|(_, verb)| format!("[data-agent-deny~={verb}]")).collect();
            for ((selector, _), tagged) in rules.iter().zip(find(format!("/{number}/{row}"), tags).await) {
                let found = expected.next().unwrap();
                if tagged != found {
                    let mut odd = [&tagged[..], &found].concat();
                    odd.retain(|position| tagged.contains(position) != found.contains(position));
                    differences.push(format!("{selector} on {name}: the elements at {odd:?}"));
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Prints the shares of words that docs/performance.md gives, when run with `--nocapture`.
#[tokio::test(flavor = "multi_thread")]
async fn markdown_has_the_words_that_chromium_shows() {
    let mut pages =
        vec![page(&format!("<h1>Prices</h1><table><tr><th>Tea<td>3</table><p hidden>Gone<p>{SECRET}"))];
    for file in corpus("crawl").into_iter().flat_map(|folder| folder.read_dir().unwrap()) {
        let (file, mut html) = (std::fs::File::open(file.unwrap().path()).unwrap(), String::new());
        pages.extend(flate2::read::GzDecoder::new(file).read_to_string(&mut html).is_ok().then_some(html));
    }
    // Neither side reads style sheets. The sandbox stops a page from refreshing to its live site.
    let policy = "default-src 'none'; style-src-attr 'unsafe-inline'; sandbox allow-same-origin";
    let (headers, served) =
        ([("content-type", HTML), ("content-security-policy", policy)], Arc::new(pages.clone()));
    let serve = async move |uri: Uri| {
        (headers, uri.path()[1..].parse().map(|number: usize| served[number].clone()).unwrap_or_default())
    };
    let origin = Origin::start(Router::new().fallback(serve)).await;
    let browser = Browser::start(Options { no_scripts: true, ..Options::default() }).await;

    let options =
        RewriteOptions { content_type: HTML, format: PageFormat::Markdown, ..RewriteOptions::html() };
    let (mut shown, mut lost, mut added) = (0.0, 0.0, 0.0);
    for (number, html) in pages.iter().enumerate() {
        browser.visit(&format!("{}/{number}", origin.url())).await;
        let rendered = browser.execute("return document.documentElement.innerText", vec![]).await.unwrap();
        let markdown = text(rewrite(&rewriter(&[]), &options, html).unwrap());
        let mut surplus = HashMap::<_, f64>::new();
        for (text, count) in [(rendered.as_str().unwrap(), -1.0), (&prose(&markdown), 1.0)] {
            for word in text
                .replace('\u{ad}', "")
                .split(|letter: char| !letter.is_alphanumeric())
                .filter(|word| !word.is_empty())
            {
                *surplus.entry(word.to_lowercase()).or_default() += count;
                shown += f64::from(count < 0.0);
            }
        }
        lost += surplus.values().map(|count| (-count).max(0.0)).sum::<f64>();
        added += surplus.values().map(|count| count.max(0.0)).sum::<f64>();
    }
    println!(
        "{} pages: {:.2}% of words kept, {:.2}% added",
        pages.len(),
        100.0 - 100.0 * lost / shown,
        100.0 * added / shown
    );
    assert!(lost / shown < 0.002 && added / shown < 0.02, "of {shown} words, {lost} lost and {added} added");
}

/// Markdown without its front matter, pictures, link targets, list numbers and marks.
fn prose(markdown: &str) -> String {
    let (mut rest, mut prose) = (markdown.split_once("---\n\n").unwrap().1, String::new());
    while let Some((before, target)) = rest.split_once("](") {
        prose += before.rsplit_once("![").map_or(before, |(text, _)| text);
        rest =
            target.split_once(if target.starts_with('<') { ">)" } else { ")" }).map_or("", |(_, rest)| rest);
    }
    let unnumbered = |line: &str| match line.trim_start().split_once(". ") {
        Some((number, item)) if number.parse::<u32>().is_ok() => format!("{item}\n"),
        _ => format!("{line}\n"),
    };
    let prose: String = (prose + rest).replace("<br>", " ").lines().map(unnumbered).collect();
    ["<sub>", "</sub>", "<sup>", "</sup>", "*", "[", "`", "~~"]
        .iter()
        .fold(prose, |prose, mark| prose.replace(mark, ""))
}

const HTML: &str = "text/html; charset=utf-8";
