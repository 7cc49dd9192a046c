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

fn reference() -> Result<String, std::fmt::Error> {
    let mut page = INTRODUCTION.to_owned();
    for &group in Group::ALL {
        let title = group.title();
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
    if std::env::var_os("NIGH_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run this test with NIGH_UPDATE_DOCS=1"
    );
}
