//! The rules of `docs/architecture.md`.

use std::fs;
use std::path::Path;

#[test]
fn a_module_imports_only_those_before_it_and_only_the_proxy_knows_pingora() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(src.join("lib.rs")).unwrap();
    let declared = root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let modules: Vec<_> = declared.map(|name| name.trim_end_matches(';')).collect();
    assert!(modules.contains(&"proxy"), "{modules:?}");

    for (layer, module) in modules.iter().enumerate() {
        let code = code_in(&src.join(module)) + &code_in(&src.join(format!("{module}.rs")));
        assert!(!code.is_empty(), "{module}");
        assert_eq!(code.contains("pingora::"), *module == "proxy", "{module}");
        for after_crate in code.split("crate::").skip(1) {
            let end = if after_crate.starts_with('{') { '}' } else { ':' };
            let names = after_crate.split([end, ';']).next().unwrap().split(['{', ',', ' ', '\n', ':']);
            let later = names.into_iter().find(|name| modules[layer + 1..].contains(name));
            assert_eq!(later, None, "imported by {module}");
        }
    }
}

/// The Rust at or below `path`.
fn code_in(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| code_in(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => {
            fs::read_to_string(path).unwrap_or_default()
        }
        Err(_) => String::new(),
    }
}
