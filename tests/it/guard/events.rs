//! What is denied is stopped before the page hears of it.

use serde_json::json;

use super::LivePage;
use crate::support::{allow, deny};

#[tokio::test]
async fn denied_controls_do_nothing_by_mouse_key_or_script() {
    let page = LivePage::open(&[
        deny("click_element", ".buy"),
        allow("click_element", ".buy .help"),
        deny("submit_form", "#pay"),
        deny("follow_link", ".private"),
        deny("download_file", "#export"),
    ])
    .await;
    page.build(
        "<div class=buy id=buy tabindex=0><b>Buy</b> <button class=help id=help>?</button></div>
         <form id=pay method=post action=/pay><input id=card><button id=send>Pay</button></form>
         <button form=pay id=tied>Pay</button> <p class=private><a id=link href=/private>In</a></p>
         <button id=export>Export</button>",
    )
    .await;
    let browser = &page.browser;
    browser
        .run(
            "window.heard = [];
             for (const type of ['pointerdown', 'mouseup', 'click', 'submit'])
               addEventListener(type, (event) => heard.push(`${type} ${event.target.id}`), true);
             buy.onkeydown = () => heard.push('key');
             document.getElementById('export').onclick = () => {
               const link = Object.assign(document.createElement('a'), { href: '/all.csv', download: '' });
               link.onclick = () => heard.push('saved');
               link.click();
             };",
        )
        .await;
    for (element, words) in
        [("#buy b", "click_element on .buy"), ("#link", ".private"), ("#send", "#pay"), ("#tied", "#pay")]
    {
        browser.click(element).await;
        browser.notice(words).await;
    }
    browser.element("#buy").await.send_keys(" \u{e007}").await.unwrap();
    browser.element("#card").await.send_keys("42\u{e007}").await.unwrap();
    browser.run("buy.click(); send.click(); pay.requestSubmit(); pay.submit()").await;
    browser.run("document.getElementById('export').click()").await;
    browser.notice("download_file").await;
    browser.click("#help").await;

    let heard = json!(["click export", "pointerdown help", "mouseup help", "click help"]);
    assert_eq!(browser.run("return heard").await, heard);
    assert_eq!(
        browser.run("return [card.value, !document.querySelector('[role=alert]')]").await,
        json!(["42", true])
    );
    assert_eq!(page.writes(), [""; 0]);
}

#[tokio::test]
async fn denied_fields_keep_their_values() {
    let page = LivePage::open(&[deny("set_input_value", ".fixed"), deny("upload_file", "*")]).await;
    page.build(
        "<div class=fixed><input id=text value=a><input id=box type=checkbox><p id=rich contenteditable>a</p>
         <select id=list><option>a<option>b</select></div><input id=file type=file><input id=free>",
    )
    .await;
    let browser = &page.browser;
    browser.run("window.heard = []; oninput = onchange = (event) => heard.push(event.target.id)").await;
    for (field, keys) in
        [("#text", "b"), ("#rich", "b"), ("#list", "b"), ("#file", env!("CARGO_MANIFEST_PATH"))]
    {
        browser.element(field).await.send_keys(keys).await.unwrap();
    }
    browser.click("#box").await;
    browser.run("text.value = list.value = 'b'; for (const f of [text, list]) f.dispatchEvent(new Event('input'))").await;
    browser.element("#free").await.send_keys("b").await.unwrap();

    let values = "return [text.value, rich.textContent, list.value, box.checked, file.files.length, free.value, heard]";
    assert_eq!(browser.run(values).await, json!(["a", "a", "a", false, 0, "b", ["free"]]));
}

#[tokio::test]
async fn denied_text_is_not_copied() {
    let page = LivePage::open(&[deny("copy_to_clipboard", "#secret")]).await;
    page.build("<p id=free>Free</p><p id=secret>The recipe</p>").await;
    let copies = |element: &str| {
        format!(
            "getSelection().selectAllChildren({element});
             return free.dispatchEvent(new ClipboardEvent('copy', {{ bubbles: true, cancelable: true }}))"
        )
    };
    assert_eq!(page.browser.run(&copies("free")).await, true);
    assert_eq!(page.browser.run(&copies("document.body")).await, false);
    let by_button =
        "return navigator.clipboard.writeText('The recipe').then(() => 'copied', (error) => error.message)";
    assert_eq!(page.browser.run(by_button).await, "Refused");
}

#[tokio::test]
async fn denied_media_control_is_undone() {
    let page = LivePage::open(&[
        deny("play_media", "#still"),
        deny("pause_media", "#advert"),
        deny("mute_media", "#advert"),
        deny("unmute_media", "#quiet"),
    ])
    .await;
    page.build("<video id=still></video><video id=advert></video><video id=quiet muted></video><video id=free></video>").await;
    let browser = &page.browser;
    // Sound needs a click.
    browser.click("#free").await;
    browser.run("for (const video of [still, advert, free]) video.play().catch(() => {})").await;
    browser.until("still.paused && !advert.paused && !free.paused").await;
    browser.run("advert.pause(); free.pause(); advert.muted = free.muted = true; quiet.muted = false").await;
    browser.until("!advert.paused && !advert.muted && quiet.muted && free.paused && free.muted").await;
}

#[tokio::test]
async fn shadow_roots_and_frames_are_covered() {
    let page = LivePage::open(&[
        deny("click_element", ".buy"),
        deny("submit_form", ".pay"),
        deny("read_content", ".paid"),
    ])
    .await;
    page.build("<div id=opened></div><div id=shut></div><iframe id=own src=/></iframe><iframe id=doc srcdoc='<p>'></iframe>
                <div class=buy><iframe id=widget src='data:text/html,Pay'></iframe></div>")
        .await;
    let browser = &page.browser;
    browser.until("own.contentDocument.title && doc.contentDocument.querySelector('p')").await;
    let outcome = browser
        .run(
            "const frame = () => document.body.appendChild(document.createElement('iframe')).contentDocument;
             const written = frame();
             written.write('<p>');
             written.close();
             const roots = [opened.attachShadow({ mode: 'open' }), shut.attachShadow({ mode: 'closed' })]
               .concat([own.contentDocument, doc.contentDocument, frame(), written].map((page) => page.body));
             const outcomes = [];
             for (const root of roots) {
               root.innerHTML = '<button class=buy></button><i></i><form class=pay></form><p class=paid>Paid</p>';
               await new Promise(setTimeout);
               const [button, free, form, paid] = root.children;
               let heard = '';
               button.onclick = form.onsubmit = () => ((heard += 'denied'), false);
               free.onclick = () => (heard += 'free');
               button.click(), form.requestSubmit(), free.click();
               outcomes.push([heard, paid.textContent, button.dataset.agentDeny]);
             }
             return outcomes;",
        )
        .await;
    assert_eq!(outcome, json!(vec![["free", "", "click_element"]; 6]));
    assert_eq!(browser.run("return [widget.inert, own.inert]").await, json!([true, false]));
}
