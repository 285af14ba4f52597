//! Seeded random pages, from well-formed to hopeless, and policies that bite on them.

use serde_json::{Value, json};

pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed << 32)
    }

    /// By SplitMix64.
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as usize % limit
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    /// One of the alternatives that `|` separates.
    pub fn pick<'t>(&mut self, alternatives: &'t str) -> &'t str {
        let alternatives: Vec<_> = alternatives.split('|').collect();
        alternatives[self.below(alternatives.len())]
    }

    pub fn rules(&mut self) -> Value {
        let rules: Vec<_> = (0..1 + self.below(4)).map(|_| self.rule()).collect();
        rules.into()
    }

    fn rule(&mut self) -> Value {
        let selectors = if self.one_in(10) { STRUCTURAL } else { SIMPLE };
        let mut rule =
            json!({ "verb": self.pick(VERBS), "selector": self.pick(selectors), "allowed": self.one_in(2) });
        if rule["allowed"] == true && self.one_in(2) {
            rule["modifiers"] =
                if self.one_in(2) { json!({ "burst": 2 }) } else { json!({ "human_in_the_loop": true }) };
        }
        rule
    }

    pub fn page(&mut self) -> String {
        let sloppiness = [1000, 40, 15, 6][self.below(4)];
        let mut page =
            self.pick("<!doctype html>|<!DOCTYPE html>\n||\u{feff}<!-- c --><!doctype html>").to_owned();
        let framed = !self.one_in(10);
        if framed {
            page += self.pick("<html><head>|<HTML lang=en>\n<head >|<html class=one><head>");
        }
        (0..self.below(3)).for_each(|_| page += self.pick(HEAD));
        if framed {
            page += self.pick("</head><body>|<body class='two'>|</head>\n<body id=top>");
        }
        (0..1 + self.below(4)).for_each(|_| self.node(&mut page, 0, sloppiness));
        page + self.pick("</body></html>||</body></html>\n<!-- served in 3 ms -->")
    }

    fn node(&mut self, page: &mut String, depth: usize, sloppiness: usize) {
        if self.one_in(sloppiness) {
            return *page += self.pick(JUNK);
        }
        if depth > 3 || self.one_in(3) {
            return *page += self.pick(LEAVES);
        }
        let names: Vec<_> = self.pick(CONTAINERS).split(' ').collect();
        for name in &names {
            *page += &format!("<{name}");
            (0..self.below(3)).for_each(|_| *page += self.pick(ATTRIBUTES));
            *page += ">";
        }
        (0..self.below(4)).for_each(|_| self.node(page, depth + 1, sloppiness));
        for name in names.iter().rev() {
            let optional = ["p", "li", "dd", "td", "th", "tr", "tbody"].contains(name) && self.one_in(3);
            if !optional && !self.one_in(sloppiness) {
                *page += &format!("</{name}>");
            }
        }
    }
}

const VERBS: &str = "all|read_content|read_content|read_metadata|follow_link|submit_form|click_element|\
    set_input_value|play_media";
const SIMPLE: &str = "*|.one|.two|#top|.one .two|.one a|form|form input|form a|a|a[href^='/account']|[download]|\
    div|p|span|b|li|td|button|div.two|h1|svg|path|.one:not(.two)|:is(span, b).one|video|body|html|input[type=hidden]|\
    a, .two|[title='a&b']|script|table|option|noscript|:where(.one)|.ONE|textarea";
const STRUCTURAL: &str =
    ".one > *|p + *|li:first-child|table > tbody|tr|b ~ a|:not(.one)|span:nth-of-type(2)";
const CONTAINERS: &str = "div|div|div|span|span|p|b|i|a|a|form|form|button|ul li|dl dd|h1|h2|table tr td|\
    table tbody tr th|table caption|section|label|video|noscript|template|object|pre|nobr|font|ruby|my-tag|DIV";
const ATTRIBUTES: &str = " class=one| class=\"two\"| class='one two'| CLASS=\"&#111;ne\"| id=top| id=\"f\"|\
     | href=\"/account/1\"| href=/open/| download| title=\"a&amp;b\"| title='T0K>'| nonce=\"T0K\"| action=\"/do\"|\
     | method=post| data-page=\"[T0K, &quot;Words that are long enough to be a passage&quot;]\"| toolname=t toolautosubmit| src=/v.mp4| x = \"y>\"| a=b=\"c| style=\"color:red\"|\n";
const HEAD: &str = "<title>A T0K title</title>|<meta name=description content=\"T0K\">|<base href=/base/>|\
    <script nonce=\"T0K\">run('T0K')</script>|<noscript><img class=one src=p></noscript>|<style>a{}</style>|\
    <script type=application/ld+json>{\"t\":\"Words that are long enough to be a passage\"}</script>|\
    <noscript><link class=two></noscript>|<template><a href=/t class=one>t</a></template>";
const LEAVES: &str = "text|T0K text| |\n|Words that are long enough to be a passage|é &amp; <3|<!-- T0K -->|<br>|\
    <!-- T0K Words that are long enough to be a passage -->|<i data-t=\"T0K that are long enough to be a pass\"></i>|\
    <hr class=one>|<img class=two alt=\"T0K\" src=i.png/>|<a href=\"/account/2\">link</a>|<a href=\"/T0K\">link</a>|\
    <input name=q value=\"T0K\">|<input type=hidden name=step value=\"T0K\">|<input form=f name=tied>|\
    <input type=hidden name=csrf_token value=\"T0K\">|<input type=checkbox name=c checked>|<source src=/s.mp4>|\
    <button formaction=/other name=b>Go</button>|<textarea name=t>\nT0K <b></textarea>|<textarea name=e>\n</textarea>|\
    <select name=s><option>T0K  one</option><option class=one value=2>two</option></select>|\
    <select name=m form=f multiple><optgroup><option selected>a</option></optgroup></select>|\
    <script>var a = \"</div> T0K\";</script>|<script>f(\"Words that are long enough to be a passage\")</script>|\
    <svg viewBox=\"0 0 1 1\"><title>T0K</title><path class=two d=\"M0\"/><a href=/svg><g></g></a></svg>|\
    <select name=d><optgroup disabled><option>a</optgroup><option disabled>b<option>c<option selected>d</select>|\
    <table><tr><td>a<td class=one>b<tr><th><p>c</table>|<ul><li><p>a<li class=two>b</ul>|<a href=#top>up</a>|\
    <a rel=\"nofollow ugc\" href=/u>u</a>|<a href href=/second>x</a>|<a href=/d download>d</a>|<a href='a&amp;b' rel=me></a>|\
    <svg><script>f('Words that are long enough to be a passage')</script><path d=a/></path></svg>|<math><mi>x</mi></math>|<iframe class=one srcdoc=\"<p>T0K\"><a href=/no></iframe>";
const JUNK: &str = "</div>|</p>|</span>|</b>|</a>|</form>|</td>|</table>|</br>|</>|</ x>|</button>|</li>|</body>|\
    </div class='>'>|<title>T0K</title x>|<p>|<li>|<b>|<a href=/again>|<td class=one>|<tr>|<table>|<form action=/inner>|<body class=one>|\
    <html id=top>|<select>|<option>|<svg>|<svg/>|<svg><p>|<svg><foreignObject><div class=one>|<svg><style>|<button>|\
    <![CDATA[<b class=one>]]>|<?pi <a?>|<!-->|<!--->|<!--x--!>|<!doctype x>|<image class=one>|<xmp>|<col>|<rt>|\
    <script><!--<script></script><b class=one>--></script>|<a href=>|<i data-agent-allow=all>|<|&|\0|<object>|\
    <div class=one/>|<h1>|<dd>|<caption>|<plaintext>|<frameset>|<a class=one title=\"";
