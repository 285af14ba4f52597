//! What an agent can do to an element.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a rule allows or denies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// Every verb that no other rule names.
    All,
    /// Reading an element's text.
    ReadContent,
    /// Reading a page's title, descriptions and structured data.
    ReadMetadata,
    /// Requesting a link's target.
    FollowLink,
    /// Pressing anything, links and submit buttons included.
    ClickElement,
    /// Scrolling.
    ScrollPage,
    /// Changing a control's value.
    SetInputValue,
    /// Sending a form.
    SubmitForm,
    /// Running a script of the agent's own.
    ExecuteScript,
    /// Starting video or audio.
    PlayMedia,
    /// Pausing it.
    PauseMedia,
    /// Silencing it.
    MuteMedia,
    /// Turning its sound on.
    UnmuteMedia,
    /// Sending a file.
    UploadFile,
    /// Saving a file.
    DownloadFile,
    /// Copying an element's content.
    CopyToClipboard,
}

impl Verb {
    /// Every verb, in declaration order.
    pub const EVERY: [Self; 16] = [
        Self::All,
        Self::ReadContent,
        Self::ReadMetadata,
        Self::FollowLink,
        Self::ClickElement,
        Self::ScrollPage,
        Self::SetInputValue,
        Self::SubmitForm,
        Self::ExecuteScript,
        Self::PlayMedia,
        Self::PauseMedia,
        Self::MuteMedia,
        Self::UnmuteMedia,
        Self::UploadFile,
        Self::DownloadFile,
        Self::CopyToClipboard,
    ];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::EVERY.into_iter().find(|verb| verb.name() == name)
    }

    /// As a policy writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::ReadContent => "read_content",
            Self::ReadMetadata => "read_metadata",
            Self::FollowLink => "follow_link",
            Self::ClickElement => "click_element",
            Self::ScrollPage => "scroll_page",
            Self::SetInputValue => "set_input_value",
            Self::SubmitForm => "submit_form",
            Self::ExecuteScript => "execute_script",
            Self::PlayMedia => "play_media",
            Self::PauseMedia => "pause_media",
            Self::MuteMedia => "mute_media",
            Self::UnmuteMedia => "unmute_media",
            Self::UploadFile => "upload_file",
            Self::DownloadFile => "download_file",
            Self::CopyToClipboard => "copy_to_clipboard",
        }
    }

    /// Whether a rule with this verb speaks about `other`.
    pub(crate) fn covers(self, other: Self) -> bool {
        self == other || self == Self::All
    }

    /// Whether a rule with this verb has a say in doing `done`, where following and submitting are clicks too.
    pub(crate) fn bears_on(self, done: Self) -> bool {
        self.covers(done) || self == Self::ClickElement && matches!(done, Self::FollowLink | Self::SubmitForm)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
