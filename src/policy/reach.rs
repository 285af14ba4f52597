//! Which links and forms a rule can speak about, and whether it takes the page to tell.

use super::selector::AttributeTest;
use super::{Rule, Verb};

impl Rule {
    /// Whether it denies, or allows on conditions.
    pub(crate) fn restricts(&self) -> bool {
        !self.allowed || !self.modifiers.is_empty()
    }

    /// Whether it can decide the following or downloading of a link.
    pub(crate) fn governs_links(&self) -> bool {
        // Such elements could hold a link, but in real pages they hold no other interactive element.
        self.covers_any(&[Verb::FollowLink, Verb::ClickElement, Verb::DownloadFile])
            && self.reaches_any(&["a", "area"])
            && !self.selector.is_only_for(&["button", "select", "video", "audio"])
    }

    /// Whether it can decide the filling in or submitting of a form.
    pub(crate) fn governs_forms(&self) -> bool {
        self.covers_any(&[Verb::SubmitForm, Verb::ClickElement, Verb::SetInputValue, Verb::UploadFile])
            && (self.reaches_any(&["form"]) || self.reaches_any(&CONTROLS))
            && !self.selector.is_only_for(&["a", "video", "audio"])
    }

    pub(crate) fn governs_media(&self) -> bool {
        self.verb.covers(Verb::PlayMedia) && self.reaches_any(&["video", "audio", "source"])
    }

    /// Whether a URL alone does not tell if the rule matches a link to it.
    pub(crate) fn needs_page_for_links(&self) -> bool {
        self.selector.needs_page("a", &["href"])
            || self.selector.names("area")
            || self.selector.attribute_tests("href").any(AttributeTest::depends_on_spelling)
    }

    /// Whether a URL and a method do not tell if the rule matches a form or its controls.
    pub(crate) fn needs_page_for_forms(&self) -> bool {
        self.selector.needs_page("form", &["action", "method"])
            || CONTROLS.iter().any(|tag| self.selector.names(tag))
            || self.selector.attribute_tests("action").any(AttributeTest::depends_on_spelling)
    }

    fn covers_any(&self, verbs: &[Verb]) -> bool {
        verbs.iter().any(|&verb| self.verb.covers(verb))
    }

    fn reaches_any(&self, tags: &[&str]) -> bool {
        tags.iter().any(|tag| self.selector.can_reach(tag))
    }
}

impl AttributeTest {
    /// A request shows a URL's path, but not whether the page wrote it relative or with a host.
    fn depends_on_spelling(&self) -> bool {
        self.from_start && !self.value.starts_with('/') || self.value.contains("//")
    }
}

const CONTROLS: [&str; 4] = ["button", "input", "select", "textarea"];
