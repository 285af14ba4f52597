//! What holds for every command.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;

use crate::support::{Setup, command, policy, run};

/// Each command's name, with the lines of its help that describe a flag.
async fn flags() -> Vec<(String, String)> {
    let overview = run(["--help"]).await.stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let mut flags = Vec::new();
    for name in listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        let help = run([name, "-h"]).await.stdout;
        let lines =
            help.lines().map(str::trim).filter(|line| line.starts_with('-') && !line.contains("--help"));
        flags.extend(lines.map(|line| (name.to_owned(), line.to_owned())));
    }
    assert!(flags.len() > 60, "{flags:?}");
    flags
}

fn long_name(line: &str) -> &str {
    line.split([' ', '[']).find_map(|word| word.strip_prefix("--")).unwrap()
}

#[tokio::test]
async fn every_flag_has_the_variable_that_its_name_gives() {
    // The recorder must not take over the public address that the environment gives `serve`.
    for (name, line) in flags().await.into_iter().filter(|(_, line)| !line.contains("DOORWARD_RECORD_LISTEN"))
    {
        let variable = format!("[env: DOORWARD_{}", long_name(&line).to_uppercase().replace('-', "_"));
        assert!(
            line.contains(&format!("{variable}=")) || line.contains(&format!("{variable}]")),
            "{name} {line}"
        );
    }
}

#[tokio::test]
async fn every_flag_is_in_the_manual() {
    let pages = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").read_dir().unwrap();
    let manual: String =
        pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    let words: BTreeSet<_> = manual.split(|c: char| !c.is_ascii_lowercase() && c != '-').collect();
    for (name, line) in flags().await {
        assert!(words.contains(&*format!("--{}", long_name(&line))), "{name} {line}");
    }
}

#[test]
fn values_are_taken_as_people_type_them() {
    let setup = Setup::for_policy(&policy(&[])).file("page.html", "<h1>Hi</h1>");
    let output = |args: &str| {
        let mut command = command();
        command.current_dir(setup.path("")).env("DOORWARD_MARKDOWN", "1").args(args.split(' '));
        let output = command.output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(output("check policy.json --format JSON --fail-on Warning --as Agents.json").starts_with('{'));
    assert!(output("rewrite page.html --policy policy.json").contains("# Hi"));
    assert!(output("check shop.example").contains("`https://`"));
    assert!(!output("check missing.json").contains("`https://`"));
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let setup = Setup::for_policy(&policy(&[]));
    let mut check = command();
    check.envs(["FORMAT", "OFFLINE", "DELAY"].map(|name| (format!("DOORWARD_{name}"), "")));
    let output = check.arg("check").arg(setup.path("policy.json")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn closed_output_changes_no_exit_status() {
    let setup = Setup::for_policy(&policy(&[])).file("page.html", "<p>Hi").file("empty.log", "");
    for (args, status) in [
        ("agents", 0),
        ("completions bash", 0),
        ("init --dir new", 0),
        ("check policy.json", 0),
        ("report empty.log", 0),
        ("rewrite page.html --policy policy.json", 0),
        ("explain GET / --policy policy.json", 0),
        ("explain GET / --policy missing.json", 1),
        ("check missing.json", 2),
        ("scan localhost --policy missing.json", 2),
    ] {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let mut command = command();
        command.current_dir(setup.path("")).args(args.split(' ')).stdout(closed()).stderr(closed());
        assert_eq!(command.status().unwrap().code(), Some(status), "{args}");
    }
}

#[tokio::test]
async fn a_log_is_read_however_it_was_saved_or_else_refused() {
    let line = "192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] \"GET /é HTTP/1.1\" 200 1 \"-\" \"GPTBot\"";
    let text = format!("\u{feff}{line} \r\n\r\n{line}");
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let setup = Setup::for_policy(&policy(&[]));
    let report = async |log: &[u8]| {
        setup.write("access.log", log);
        run([Path::new("report"), &setup.path("access.log")]).await
    };
    for log in [text.as_bytes(), &utf16, &[line.as_bytes(), b" \xff\n", line.as_bytes()].concat()] {
        let finished = report(log).await;
        assert!(finished.stdout.starts_with("Agents made 2 of 2"), "{finished:?}");
    }
    let one_line = report(format!("{line}\r{line}\r").as_bytes()).await;
    assert!(one_line.code == 1 && one_line.stderr.contains("access.log:1"), "{one_line:?}");
}
