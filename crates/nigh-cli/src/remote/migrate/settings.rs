//! The `bf-*` and `cf-*` settings, which shape the filters that adds create and do not move with keys.

use std::collections::HashMap;

use anyhow::Result;
use nigh_commands::settings::SETTINGS;

use crate::message::note;
use crate::remote::server::Server;

pub(super) fn warn_of_differences(source: &mut Server, target: &mut Server) -> Result<()> {
    let (ours, theirs) = (read(source)?, read(target)?);
    let names = SETTINGS.iter().map(|setting| setting.name);
    for name in names.filter(|name| name.starts_with("bf-") || name.starts_with("cf-")) {
        if let (Some(ours), Some(theirs)) = (value(&ours, name), value(&theirs, name))
            && ours != theirs
        {
            note(format_args!(
                "{name} is {ours} on the source and {theirs} on the target, so filters will be \
                 created or grow differently there"
            ));
        }
    }
    Ok(())
}

/// It is empty for a server that refuses CONFIG.
fn read(server: &mut Server) -> Result<HashMap<String, String>> {
    Ok(server.try_ask(0, &[b"CONFIG", b"GET", b"*[bc]f-*"])?.unwrap_or_default())
}

/// As a number, since servers write one rate in several ways. Valkey has only the prefixed names.
fn value(settings: &HashMap<String, String>, name: &str) -> Option<f64> {
    settings.get(name).or_else(|| settings.get(&format!("nigh.{name}")))?.parse().ok()
}
