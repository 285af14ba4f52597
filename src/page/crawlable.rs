//! Telling links that show something from links that do something. A crawl follows only the first kind.

use url::Url;

use super::document::DocumentElement;
use crate::action::{Field, FieldKind, Target};

/// By the URL alone: a verb in its path or query, or an anti-forgery token, which only a change needs.
pub fn looks_like_action(url: &Url) -> bool {
    let target = Target::new(url.path());
    let path = target.normal_path();
    let in_path = path.split('/').any(|segment| {
        let (stem, extension) = segment.split_once('.').unwrap_or((segment, ""));
        // `/how-to-delete-a-file` and `/remove_file.html` are articles.
        is_verb(stem) || !extension.contains("htm") && words(stem).count() <= 3 && words(stem).any(is_verb)
    });
    let in_query = url.query_pairs().any(|(name, value)| {
        let name = name.to_ascii_lowercase();
        let names_action = Field::new(&*name, "", FieldKind::Text).names_an_action();
        ["nonce", "token", "csrf", "sesskey"].iter().any(|sign| name.contains(sign))
            || names_action && !READING_ACTIONS.contains(&&*value)
            || is_verb(&name)
            || words(&name).any(is_verb)
    });
    in_path || in_query || path.contains("/cart/add")
}

/// By the element: what frameworks put on links that write, or a label such as "Sign out".
pub fn is_marked_as_action(link: DocumentElement<'_>) -> bool {
    let marks =
        ["download", "data-method", "data-turbo-method", "data-confirm", "hx-post", "hx-put", "hx-delete"];
    marks.iter().any(|mark| link.attr(mark).is_some()) || is_verb(&link.text().take(4).collect::<String>())
}

fn is_verb(text: &str) -> bool {
    let letters: String = text.chars().filter(|c| c.is_alphanumeric()).take(16).collect();
    VERBS.split(' ').any(|verb| verb.eq_ignore_ascii_case(&letters))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(['-', '_'])
}

const VERBS: &str = "logout logoff signout signoff abmelden deconnexion delete destroy remove purge revoke unsubscribe \
    cancel approve reject deactivate disable toggle upvote downvote vote unfollow addtocart addtobasket addtobag \
    addtowishlist buynow emptycart clearcart";
const READING_ACTIONS: [&str; 7] = ["view", "show", "list", "search", "login", "register", "lostpassword"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_are_told_from_pages() {
        let is_action =
            |target: &str| looks_like_action(&format!("http://a.example{target}").parse().unwrap());
        for action in [
            "/users/Sign_Out",
            "/log%6Fut.php",
            "/posts/3/delete",
            "/delete-account",
            "/shop?add-to-cart=7",
            "/cart/add/7",
            "/cart?remove_item=a",
            "/wiki?title=A&action=watch",
            "/x?_wpnonce=1",
        ] {
            assert!(is_action(action), "{action}");
        }
        for page in ["/", "/login", "/cart", "/how-to-delete-a-file", "/fn.remove_file.html", "/?page=2"] {
            assert!(!is_action(page), "{page}");
        }
    }
}
