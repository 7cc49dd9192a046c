//! Generates `docs/commands.md` from the command table.

use std::fmt::Write;

use nigh_commands::settings::SETTINGS;
use nigh_commands::{Group, Settings};

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from the command table: NIGH_UPDATE_DOCS=1 cargo test -p nigh-server reference -->

The server has every command here. The module has those of the sketches, except PF*, which its host has.
Commands that Redis 8.8 also has reply as it does, apart from the [listed differences](differences.md).
[The native layout](native.md) has a page of its own.
";

const SECTIONS: [(Group, &str); 16] = [
    (Group::HyperLogLog, "HyperLogLog as a Redis string"),
    (Group::Distinct, "HyperLogLog at any precision"),
    (Group::Bloom, "Bloom filter"),
    (Group::CountingBloom, "Counting Bloom filter"),
    (Group::Bloomier, "Bloomier filter"),
    (Group::Cuckoo, "Cuckoo filter"),
    (Group::CountMin, "Count-Min"),
    (Group::TopK, "Top-K"),
    (Group::TDigest, "t-digest"),
    (Group::Sketch, "Any sketch"),
    (Group::Keyspace, "Keys"),
    (Group::String, "Strings"),
    (Group::Set, "Exact sets"),
    (Group::Transaction, "Transactions"),
    (Group::Connection, "Connections"),
    (Group::Server, "Server"),
];

fn reference() -> Result<String, std::fmt::Error> {
    let mut page = INTRODUCTION.to_owned();
    for (group, title) in SECTIONS {
        writeln!(page, "\n## {title}\n\n| Command | What it does |\n|---|---|")?;
        for spec in nigh_server::specs().filter(|spec| spec.group == group) {
            writeln!(
                page,
                "| `{}` | {} |",
                spec.syntax.replace('|', "\\|"),
                spec.summary.replace('|', "\\|")
            )?;
        }
    }
    writeln!(
        page,
        "\n## Settings\n\nEach is a name for CONFIG GET and SET, and a flag of `nigh serve`.\n"
    )?;
    writeln!(page, "| Setting | Default | Meaning |\n|---|---|---|")?;
    for setting in SETTINGS {
        writeln!(
            page,
            "| `{}` | {} | {} |",
            setting.name,
            (setting.get)(&Settings::DEFAULT),
            setting.summary
        )?;
    }
    Ok(page)
}

#[test]
fn the_command_reference_is_current() {
    let (path, page) = (crate::support::project_path("docs/commands.md"), reference().unwrap());
    assert!(
        nigh_server::specs().all(|spec| SECTIONS.iter().any(|(group, _)| *group == spec.group))
    );
    if std::env::var_os("NIGH_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run this test with NIGH_UPDATE_DOCS=1"
    );
}
