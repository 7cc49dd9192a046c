//! SNAPSHOT, with which `nigh backup` copies the newest snapshot file.

use std::io::{self, Read};
use std::sync::Arc;

use nigh_commands::{Args, Failure, Outcome, Reply};

use super::admin::persistence;
use super::context::ServerContext;
use super::{ServerCommand, bad_subcommand, integer, keyword};
use crate::persist::disk::Cursor;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Server {
    "SNAPSHOT OPEN|READ offset|CLOSE", -2, Read, None, snapshot,
        "For `nigh backup`. OPEN gives the length of the newest snapshot file, and READ up to 1 MiB of it.";
});

/// The thread's other clients wait for each read.
const PART: usize = 1 << 20;

fn snapshot(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let unreadable =
        |cause: io::Error| Failure::from(format!("ERR cannot read the snapshot: {cause}"));
    match (keyword(args[1]).as_str(), &args[2..]) {
        ("OPEN", []) => {
            let newest = persistence(context)?.open_snapshot().map_err(unreadable)?;
            let file = newest.ok_or("ERR there is no snapshot yet: run SAVE first")?;
            context.reply.count(file.len().map_err(unreadable)?);
            context.connection.client.snapshot = Some(file);
        }
        ("READ", [offset]) => {
            let offset = u64::try_from(integer(offset)?).or(Err(Failure::NOT_INTEGER))?;
            let open = context.connection.client.snapshot.as_ref();
            let file = Arc::clone(open.ok_or("ERR this connection has no snapshot open")?);
            let mut part = Vec::with_capacity(PART);
            Cursor { file, offset }.take(PART as u64).read_to_end(&mut part).map_err(unreadable)?;
            context.reply.bulk(&part);
        }
        ("CLOSE", []) => {
            context.connection.client.snapshot = None;
            context.reply.ok();
        }
        _ => return Err(bad_subcommand(args, &["OPEN", "READ", "CLOSE"])),
    }
    Ok(())
}
