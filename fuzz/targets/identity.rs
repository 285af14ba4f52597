//! Input: a list of agents or of ranges, whose first lines are also headers. No list makes an agent of
//! a browser or a search engine, and no header stops identification.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use doorward::identity::{AgentList, Catalogue, Evidence, Identifier};
use doorward_fuzz::{NOW, head, lines};

static BUILT_IN: LazyLock<(Identifier, Evidence)> = LazyLock::new(|| {
    let evidence = Evidence::default();
    (Identifier::new(&[], &[], Path::new(""), &evidence).unwrap(), evidence)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (identifier, evidence) = &*BUILT_IN;
    let [name, brands, _] = lines(input);
    if let Some(request) = head("GET", b"/", &[(b"user-agent", name), (b"sec-ch-ua", brands)]) {
        identifier
            .identify(&request, "shop.example", "https", true, None, NOW)
            .passes_for_a_browser(&request.headers);
    }

    let Ok(text) = str::from_utf8(input) else { return };
    let _ = evidence.feeds()[0].accept(text, NOW);
    let Ok(list) = AgentList::parse(text) else { return };
    let mut catalogue = Catalogue::new(&[], &[]).unwrap();
    catalogue.add_list(&list);
    let listed = Identifier::for_catalogue(catalogue, Path::new(""), &Evidence::default()).unwrap();
    for name in
        ["Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0 App/1", "Googlebot/2.1"]
    {
        assert_eq!(listed.identify_name(name.as_bytes(), None, NOW).agent(), None);
    }
});
