//! The challenge: who meets it, how it is passed, and what a pass is worth.

mod browser;
mod passes;
mod scope;

use http::Method;
use reqwest::{RequestBuilder, Response};
use ring::digest::{SHA256, digest};

use crate::support::{Doorward, Origin, Setup, policy};

const PAGE: &str = "<!doctype html><link rel=stylesheet href=/style><h1 id=page>The page</h1>";

async fn origin() -> Origin {
    Origin::serving(&[("/", PAGE), ("/page", PAGE)]).await
}

/// Challenges always. `more` goes in `[site.challenge]`.
fn setup(origin: &Origin, more: &str) -> Setup {
    let setup = Setup::new(origin, &policy(&[])).top("trusted_proxies = '127.0.0.1'");
    setup.site("[site.challenge]\nwhen = 'always'").site(more)
}

fn get(proxy: &Doorward, target: &str) -> RequestBuilder {
    proxy.person().request(Method::GET, target)
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

async fn is_challenged(request: RequestBuilder) -> bool {
    request.send().await.unwrap().headers().contains_key("doorward-challenge")
}

/// A new puzzle, and the target that answers it.
async fn solve(proxy: &Doorward) -> (String, String) {
    let challenge = get(proxy, "/page").send().await.unwrap();
    let (puzzle, bits) = header(&challenge, "doorward-challenge").split_once("; bits=").unwrap();
    let solves = |nonce: &u32| {
        let hash = digest(&SHA256, format!("{puzzle}{nonce}").as_bytes());
        u32::from_be_bytes(*hash.as_ref().first_chunk().unwrap()).leading_zeros() >= bits.parse().unwrap()
    };
    let nonce = (0..u32::MAX).find(solves).unwrap();
    (puzzle.to_owned(), format!("/.doorward/challenge?puzzle={puzzle}&nonce={nonce}"))
}

/// The `Cookie` that an answer earns.
async fn redeem(proxy: &Doorward, answer: &str) -> String {
    header(&get(proxy, answer).send().await.unwrap(), "set-cookie").split(';').next().unwrap().to_owned()
}

async fn pass(proxy: &Doorward) -> String {
    redeem(proxy, &solve(proxy).await.1).await
}

async fn status(proxy: &Doorward, pass: &str, address: &str) -> u16 {
    let request =
        get(proxy, "/page").header("cookie", format!("a=1; {pass}")).header("x-forwarded-for", address);
    request.send().await.unwrap().status().as_u16()
}
