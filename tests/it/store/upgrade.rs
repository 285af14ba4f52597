//! What version 0.1.0 left in Redis.

use jiff::Timestamp;

use super::fleet::on_redis;
use super::{Redis, status};
use crate::support::{Origin, deny, limit};

const PAGE: &str = "<form id=drop method=post action=/item><input type=hidden name=id value=5></form>";
const KEY: &str = "doorward:{site:default}:lessons:a73f7705e842f9ba84244ce4";
/// The form on `PAGE`, as that version stored it after serving `/item?id=5`.
const LESSON: &str = r#"{"digest":[10774577649323750641,7250958652820624071],"page":null,"links":[],"forms":[{
    "shape":{"id":[11346869579667026867,4146381641272320255],"writes":true,
        "submit":{"allowed":false,"rule":0,"rank":{"NamedVerb":1048576},"modifiers":[]},
        "upload":{"allowed":true,"rule":null,"rank":"Strict","modifiers":[]},
        "inputs":[{"key":[105,100],"role":"Hidden","always_sent":true,
            "decision":{"allowed":true,"rule":null,"rank":"Strict","modifiers":[]}}]},
    "place":{"path":[14140400723261457980,12409390417487634412],
        "key":[14140400723261457980,12409390417487634412],"names":[],"spelling":12169669300399762862},
    "values":[[[5049898335055063939,15132636142541989606],"Served"]]}]}"#;

#[tokio::test]
async fn a_stored_form_is_still_refused_and_its_page_still_opens() {
    let (redis, origin) = (Redis::start().await, Origin::serving(&[("/item", PAGE)]).await);
    let position = Timestamp::now().as_microsecond();
    redis.ask::<()>(redis::cmd("HSET").arg(format!("{KEY}:json")).arg(("form", LESSON)));
    redis.ask::<()>(redis::cmd("ZADD").arg(format!("{KEY}:order")).arg((position, "form")));
    redis.ask::<()>(
        redis::cmd("HSET").arg(format!("{KEY}:summary")).arg(("origin", position, "head", position)),
    );

    let rules = [deny("submit_form", "#drop"), limit("read_content", "*", 100)];
    let doorward = on_redis(&redis.patient_url(), &origin, &rules).start().await;
    let agent = doorward.agent();
    // The second time round, the form has also been learned afresh.
    for _ in 0..2 {
        assert_eq!(agent.post_form("/item", &[("id", "5")]).await.status(), 403);
        assert_eq!(status(&agent, "/item?id=5").await, 200);
    }
}
