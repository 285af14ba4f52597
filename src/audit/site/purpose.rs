//! What a form is for, guessed from its fields and its English wording.

use url::Url;

use super::input::ObservedInput;
use crate::page::DocumentElement;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FormPurpose {
    Payment,
    SignUp,
    /// Or the reset of a password.
    Login,
    /// Sends free text, an address or a file to the site's owners.
    Message,
    /// Any other write, such as adding to a cart.
    Change,
    /// A search or a filter.
    Query,
}

impl FormPurpose {
    pub(super) fn of(inputs: &[ObservedInput], wording: &str, is_post: bool) -> Self {
        let count = |kind: &str| inputs.iter().filter(|input| input.kind == kind).count();
        let says = |signs: &[&str]| signs.iter().any(|sign| wording.contains(&format!(" {sign} ")));
        let asks_for = |signs: &[&str]| {
            inputs.iter().any(|input| {
                let described =
                    format!("{} {}", input.name.to_lowercase().replace(['-', '_'], ""), input.autocomplete);
                signs.iter().any(|sign| described.contains(sign))
            })
        };
        // Without a password, only a form that writes is taken at its word.
        let is_account = count("password") > 0 || is_post;
        // A form that a script sends often names no method, and is no search for that.
        let takes_content = count("textarea") + count("file") > 0;
        if asks_for(&["cc-number", "cc-csc", "cardnum", "ccnum", "creditcard", "cvv", "cvc", "iban"])
            || is_post
                && says(&["checkout", "check out", "payment", "pay", "place order", "purchase", "donate"])
        {
            Self::Payment
        } else if is_account
            && says(&["signup", "sign up", "register", "registration", "create account"])
            && !says(&["newsletter", "subscribe"])
            || count("password") > 1
            || asks_for(&["new-password"])
        {
            Self::SignUp
        } else if count("password") > 0
            || is_post && says(&["login", "log in", "signin", "sign in", "password"])
        {
            Self::Login
        } else if says(&["search"]) || !is_post && !takes_content {
            Self::Query
        } else if takes_content || count("email") > 0 || asks_for(&["email"]) {
            Self::Message
        } else {
            Self::Change
        }
    }

    /// What a write to this path of an API is for, if it is something that a rule would restrict.
    pub fn of_path(path: &str) -> Option<Self> {
        let signs = [
            (Self::Payment, "checkout order payment pay purchase donation"),
            (Self::SignUp, "signup register registration user account"),
            (Self::Login, "login signin session password"),
            (Self::Message, "contact message comment feedback review enquiry inquiry"),
        ];
        let path = path.to_lowercase().replace(['-', '_'], "");
        let mut named = path.rsplit('/').filter(|segment| !segment.is_empty() && !segment.starts_with('{'));
        let resource = named.next()?.trim_end_matches('s');
        signs
            .into_iter()
            .find(|(_, words)| words.split(' ').any(|word| word == resource))
            .map(|(purpose, _)| purpose)
    }

    pub fn is_sensitive(self) -> bool {
        matches!(self, Self::Payment | Self::SignUp | Self::Login)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Payment => "payment",
            Self::SignUp => "sign-up",
            Self::Login => "login",
            Self::Message => "message",
            Self::Change => "update",
            Self::Query => "search",
        }
    }
}

/// The lower-case words that name the form, its target and its button, with a space around each.
pub(super) fn wording(
    form: DocumentElement<'_>,
    button: Option<DocumentElement<'_>>,
    target: Option<&Url>,
) -> String {
    let attributes =
        ["id", "name", "class", "role", "aria-label"].into_iter().filter_map(|name| form.attr(name));
    let label =
        button.into_iter().flat_map(|button| button.text().chain(button.attr("value").map(Into::into)));
    let label: Vec<_> = label.collect();
    let last_segment = target.and_then(|url| url.path().rsplit('/').find(|segment| !segment.is_empty()));
    let words = attributes
        .chain(label.iter().map(|text| &**text))
        .chain(last_segment)
        .flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
    format!(" {} ", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase())
}
