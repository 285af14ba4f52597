//! The cascade on a link or a form of which nothing is known but its URL.

use std::borrow::Cow;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use encoding_rs::WINDOWS_1252;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use smallvec::SmallVec;

use crate::action::{Field, LinkDecisions, Target, UNMENTIONED_URL};
use crate::policy::{Decision, Decisions, Match, Matches, Policy, RuleId, Verb};

#[derive(Debug)]
pub(super) struct BareElements {
    policy: Arc<Policy>,
    body: Decisions,
    pub links: UrlRules,
    pub forms: UrlRules,
    /// For a URL that no selector mentions.
    pub any_link: LinkDecisions,
    pub any_form: Decisions,
}

/// What the policy's selectors ask of the URL of one kind of element.
#[derive(Debug)]
pub(super) struct UrlRules {
    /// A word from each value that the URL is compared with. `None` only if there are too many to index.
    words: Option<AhoCorasick>,
    /// The queries in those values, for putting a request's parameters in the same order.
    queries: Vec<Vec<Field>>,
    /// The rules that match whatever the URL, those on `html` and `body` included.
    blanket: Vec<Match>,
    /// Those on the element itself.
    unmentioned: Matches,
}

/// From the rules that match an element to its decision for one verb.
type Decide<'d> = &'d dyn Fn(&[Match]) -> Decision;

impl BareElements {
    pub fn new(policy: Arc<Policy>) -> Self {
        let link = policy.matcher().matches_bare("a", &[("href", UNMENTIONED_URL)]);
        let form = policy.matcher().matches_bare("form", &[("action", UNMENTIONED_URL), ("method", "post")]);
        let body = Decisions::above_root(&policy).child(&policy, &link[0]).child(&policy, &link[1]);
        Self {
            any_link: LinkDecisions::new(&policy, &body.child(&policy, &link[2]), false),
            any_form: body.child(&policy, &form[2]),
            links: UrlRules::new(&policy, "href", &link),
            forms: UrlRules::new(&policy, "action", &form),
            body,
            policy,
        }
    }

    pub fn link(&self, target: &Target<'_>) -> Cow<'_, LinkDecisions> {
        if !self.links.mention(target) {
            return Cow::Borrowed(&self.any_link);
        }
        let follow = |matches: &[Match]| self.clicked(Verb::FollowLink, matches);
        let download = |matches: &[Match]| self.decide(Verb::DownloadFile, matches);
        let [follow, download] = self.at_url(&self.links, target, ("a", "href", &[]), [&follow, &download]);
        Cow::Owned(LinkDecisions { follow, download, has_download_attribute: false })
    }

    /// For a response that turns out to be an attachment.
    pub fn download(&self, target: &Target<'_>) -> Decision {
        let download = |matches: &[Match]| self.decide(Verb::DownloadFile, matches);
        let [download] = self.at_url(&self.links, target, ("a", "href", &[("download", "")]), [&download]);
        download
    }

    pub fn submit(&self, target: &Target<'_>, method: &str) -> Decision {
        self.on_form(target, method, &|matches| self.clicked(Verb::SubmitForm, matches))
    }

    /// For each of `files` that the rules tell apart: its name, and the decision on a file input of that name.
    pub fn uploads<'f>(
        &self,
        target: &Target<'_>,
        files: impl Iterator<Item = &'f Field>,
    ) -> Vec<(String, Decision)> {
        let mut inputs: Vec<(String, Matches)> = Vec::new();
        for name in files.map(|file| String::from_utf8_lossy(&file.name)) {
            let matches = self.matches("input", &[("type", "file"), ("name", &name)]);
            if inputs.iter().all(|(_, known)| *known != matches) {
                inputs.push((name.into_owned(), matches));
            }
        }
        let decide = |input: &[Match]| {
            let verb = Verb::UploadFile;
            self.on_form(target, "post", &|form| self.decide(verb, form).child(&self.policy, verb, input))
        };
        inputs.into_iter().map(|(name, input)| (name, decide(&input))).collect()
    }

    fn on_form(&self, target: &Target<'_>, method: &str, decide: Decide<'_>) -> Decision {
        if method == "post" && !self.forms.mention(target) {
            return decide(&self.forms.unmentioned);
        }
        let [decision] =
            self.at_url(&self.forms, target, ("form", "action", &[("method", method)]), [decide]);
        decision
    }

    pub fn media(&self, tag: &str, target: &Target<'_>) -> Decision {
        self.decide(Verb::PlayMedia, &self.matches(tag, &[("src", target.normal_path())]))
    }

    /// The strictest decisions over the URL as sent and as normalised. Its lookalikes count only
    /// where a rule singles them out, so that an allow for `/docs/` is not undone by `strict` at `/docs`.
    fn at_url<const N: usize>(
        &self,
        rules: &UrlRules,
        target: &Target<'_>,
        (tag, attribute, others): (&str, &str, &[(&str, &str)]),
        decide: [Decide<'_>; N],
    ) -> [Decision; N] {
        // Given several URLs, a test holds if any of them passes it.
        let at = |urls: &[&str]| {
            let urls = urls.iter().map(|&url| (attribute, url));
            let attributes: SmallVec<[_; 3]> = others.iter().copied().chain(urls).collect();
            let matches = self.matches(tag, &attributes);
            decide.map(|decide| rules.unmask(decide(&matches), &matches, decide))
        };
        let sent = target.as_sent();
        let mut held = at(&[sent]);
        if held.first().is_some_and(|main| rules.singles_out_denial(main)) || !rules.mention(target) {
            return held;
        }
        for path in target.normal_paths().filter(|path| *path != target.path) {
            let url = with_query(&utf8_percent_encode(path, PATH).to_string(), target.query);
            held.iter_mut().zip(at(&[&url])).for_each(|(held, other)| *held = rules.tighter(held, &other));
        }
        for url in rules.lookalikes(target).iter().filter(|url| *url != sent) {
            // With the URL as sent beside it, a lookalike cannot undo the exception in `:not([href="/a"])`.
            let others = if target.is_ambiguous() { at(&[url]) } else { at(&[url, sent]) };
            for (held, other) in held.iter_mut().zip(others) {
                let applies = !rules.is_blanket(&other) && (rules.is_blanket(held) || !held.outranks(&other));
                if applies && other.restricts() {
                    *held = rules.tighter(held, &other);
                }
            }
        }
        held
    }

    fn matches(&self, tag: &str, attributes: &[(&str, &str)]) -> Matches {
        self.policy.matcher().matches_alone(tag, attributes)
    }

    fn decide(&self, verb: Verb, matches: &[Match]) -> Decision {
        self.body[verb].child(&self.policy, verb, matches)
    }

    fn clicked(&self, verb: Verb, matches: &[Match]) -> Decision {
        self.decide(verb, matches).with_click(&self.policy, &self.decide(Verb::ClickElement, matches))
    }
}

impl UrlRules {
    fn new(policy: &Policy, attribute: &str, unmentioned: &[Matches; 3]) -> Self {
        let tests = policy.rules().flat_map(|(_, rule)| rule.selector.attribute_tests(attribute));
        let values: Vec<_> = tests.map(|test| test.value.as_str()).collect();
        let longest_word = |value: &&str| {
            let decoded = percent_decode_str(value).decode_utf8_lossy();
            let words = decoded.split(|character: char| !character.is_ascii_alphanumeric());
            words.max_by_key(|word| word.len()).unwrap_or_default().to_owned()
        };
        let query = |value: &&str| {
            let query = value.split_once('?').map_or(*value, |(_, query)| query);
            query.contains('=').then(|| Field::parse_all(query.as_bytes()).collect())
        };
        Self {
            words: AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .build(values.iter().map(longest_word))
                .ok(),
            queries: values.iter().filter_map(query).collect(),
            blanket: unmentioned.concat(),
            unmentioned: unmentioned[2].clone(),
        }
    }

    /// Whether it comes from `strict` or from a rule that does not look at the URL.
    pub fn is_blanket(&self, decision: &Decision) -> bool {
        decision.rule.is_none() || self.blanket.iter().any(|found| decision.is_by(found))
    }

    /// Whether a rule matches whatever the URL.
    pub fn has_blanket_rule(&self, rule: RuleId) -> bool {
        self.blanket.iter().any(|found| found.rule == rule)
    }

    /// The stricter of two decisions; of two denials, the one that holds without a `Referer` too.
    pub fn tighter(&self, one: &Decision, other: &Decision) -> Decision {
        if self.is_blanket(one) && !self.is_blanket(other) {
            other.stricter(one)
        } else {
            one.stricter(other)
        }
    }

    fn singles_out_denial(&self, decision: &Decision) -> bool {
        !decision.allowed && !self.is_blanket(decision)
    }

    /// A blanket deny may outrank one for this URL, and must not make it any easier to reach.
    fn unmask(&self, decision: Decision, matches: &[Match], decide: Decide<'_>) -> Decision {
        if decision.allowed || !self.is_blanket(&decision) {
            return decision;
        }
        let own: Matches = matches.iter().copied().filter(|found| !self.blanket.contains(found)).collect();
        Some(decide(&own)).filter(|beneath| self.singles_out_denial(beneath)).unwrap_or(decision)
    }

    /// Whether any selector could tell this URL from an arbitrary one.
    fn mention(&self, target: &Target<'_>) -> bool {
        let parameters = target.parameters.iter().flat_map(|field| [&*field.name, &*field.value]);
        let mut texts = target.spellings().chain(target.query).map(str::as_bytes).chain(parameters);
        let Some(words) = &self.words else { return true };
        words.patterns_len() > 0 && texts.any(|text| words.is_match(text))
    }

    /// URLs that many origins take for the same: with or without a trailing slash, in lower case,
    /// decoded, without the query, and with the parameters that a selector names put first.
    fn lookalikes(&self, target: &Target<'_>) -> Vec<String> {
        let mut paths = Vec::new();
        for path in target.normal_paths() {
            let stem = path.trim_end_matches('/');
            let encoded = utf8_percent_encode(stem, PATH).to_string();
            for stem in [stem.to_owned(), stem.to_ascii_lowercase(), encoded] {
                paths.extend([format!("{stem}/"), stem].into_iter().filter(|path| !path.is_empty()));
            }
        }
        paths.sort_unstable();
        paths.dedup();
        if target.parameters.is_empty() {
            return paths;
        }
        let mut queries = vec![target.query.unwrap_or_default().to_owned(), write_query(&target.parameters)];
        for wanted in &self.queries {
            let find = |wanted: &Field| {
                let starts_so =
                    |sent: &[u8]| sent.to_ascii_lowercase().starts_with(&wanted.value.to_ascii_lowercase());
                let sent =
                    target.parameters.iter().find(|sent| sent.key == wanted.key && starts_so(&sent.value))?;
                let value = [&wanted.value, &sent.value[wanted.value.len()..]].concat();
                Some(Field::new(wanted.name.clone(), value, sent.kind))
            };
            if let Some(found) = wanted.iter().map(find).collect::<Option<Vec<_>>>() {
                queries.extend([write_query(&found), format!("_&{}", write_query(&found))]);
            }
        }
        queries.sort_unstable();
        queries.dedup();
        let queries = || queries.iter().map(|query| Some(query.as_str())).chain([None]);
        paths.iter().flat_map(|path| queries().map(|query| with_query(path, query))).collect()
    }
}

fn with_query(path: &str, query: Option<&str>) -> String {
    query.map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"))
}

fn write_query(fields: &[Field]) -> String {
    let pairs: Vec<_> = fields.iter().map(|field| [&*field.name, &field.value].join(&b'=')).collect();
    // Of the older charsets, only the commonest can be guessed without the page.
    String::from_utf8(pairs.join(&b'&'))
        .unwrap_or_else(|error| WINDOWS_1252.decode(error.as_bytes()).0.into_owned())
}

/// What a browser escapes in a path.
const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?');
