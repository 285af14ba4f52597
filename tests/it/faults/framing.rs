//! Responses that are framed or labelled in unusual ways.

use tokio::io::AsyncWriteExt;

use super::{PAGE, SECRET};
use crate::proxy::scripted::{Scripted, chunk, html};
use crate::support::{AGENT, PERSON, deny, policy};

#[tokio::test]
async fn every_framing_gives_a_person_the_page_and_an_agent_its_copy() {
    let (origin, proxy) = Scripted::behind(&policy(&[deny("read_content", ".paywall")]), "").await;
    let (length, chunks) = (PAGE.len(), chunk(PAGE) + "0\r\nA-Trailer: b\r\n\r\n");
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/html\r\n";
    for response in [
        format!("{head}\r\n{PAGE}"),
        format!("{head}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}"),
        format!("{head}Content-Length: {length}\r\nContent-Length: {length}\r\n\r\n{PAGE}"),
        format!("{head}Connection: Content-Length\r\nContent-Length: {length}\r\n\r\n{PAGE}"),
        format!("{head}Connection: Content-Type\r\n\r\n{PAGE}"),
        format!("{head}Content-Length: abc\r\n\r\n{PAGE}"),
        format!("{head}Content-Length: -1\r\nTransfer-Encoding: identity\r\n\r\n{PAGE}"),
        format!("{head}Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}"),
        format!("{head}Transfer-Encoding: chunked\r\n\r\n{}", chunks.replace("\r\n", "\n")),
        format!(
            "\r\nHTTP/2 200\r\nno colon\r\nBad Name: 1\r\nX: \x01\r\nContent-Type : text/html\r\n\r\n{PAGE}"
        ),
        format!("HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{PAGE}"),
        format!("HTTP/1.1 200\nContent-Type: text/html\n\n{PAGE}"),
        format!("HTTP/1.1 200 OK\r\nContent-Type:\r\n text/html\r\n\r\n{PAGE}"),
    ] {
        let (person, agent) = (proxy.person(), proxy.agent());
        assert_eq!(tokio::join!(person.text("/"), origin.reply(&response)).0, PAGE, "{response}");
        let (copy, _) = tokio::join!(agent.text("/"), origin.reply(&response));
        assert!(copy.contains("Open to all") && !copy.contains(SECRET), "{response} gave {copy}");
    }
}

#[tokio::test]
async fn lengths_that_disagree_are_a_502() {
    let (origin, proxy) = Scripted::behind(&policy(&[]), "").await;
    let (person, response) =
        (proxy.person(), "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok");
    assert_eq!(tokio::join!(person.get("/"), origin.reply(response)).0.status(), 502);
}

#[tokio::test]
async fn hundreds_of_headers_all_reach_a_person_and_an_agent() {
    let (origin, proxy) = Scripted::behind(&policy(&[deny("read_content", ".paywall")]), "").await;
    for (name, count) in [(PERSON, 300), (AGENT, 300), (PERSON, 5000), (AGENT, 5000)] {
        let headers: String =
            (0..count / 2).map(|n| format!("x-{n}: many\r\nSet-Cookie: {n}=many\r\n")).collect();
        let request = proxy.raw(format!("GET / HTTP/1.0\r\nUser-Agent: {name}\r\n\r\n"));
        let (answer, _) = tokio::join!(request, origin.reply(html(&headers, PAGE)));
        assert_eq!((&answer[9..12], answer.matches("many\r\n").count()), ("200", count));
        assert_eq!(answer.contains(SECRET), name == PERSON);
    }
}

#[tokio::test]
async fn bytes_past_the_end_of_a_response_never_answer_the_next_visitor() {
    let (origin, proxy) = Scripted::behind(&policy(&[]), "").await;
    let (person, stray) = (proxy.person(), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray");
    for complete in [
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "HTTP/1.1 204 No Content\r\nContent-Length: 43\r\n\r\n",
    ] {
        let (_, _still_open) = tokio::join!(person.text("/first"), async {
            let (mut stream, _) = origin.accept().await;
            stream.write_all(format!("{complete}{stray}").as_bytes()).await.unwrap();
            stream
        });
        // Only a new connection gets this reply.
        assert_eq!(tokio::join!(person.text("/next"), origin.reply(html("", PAGE))).0, PAGE, "{complete}");
    }
}
