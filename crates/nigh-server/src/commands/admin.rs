//! Saving, stopping and the time.

use nigh_commands::args::is;
use nigh_commands::{Args, Failure, Outcome, Reply};

use super::context::ServerContext;
use super::{ServerCommand, keyword};
use crate::engine::{Interrupt, Shutdown};
use crate::persist::Persistence;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Server {
    "SAVE", 1, Read, None, save, "Writes a snapshot, and replies when it is durable. Other clients go on.";
    "BGSAVE [SCHEDULE]", -1, Read, None, save_in_background, "Starts a snapshot.";
    "LASTSAVE", 1, Read, None, last_save, "The Unix time of the last snapshot, or of the start.";
    "SHUTDOWN [NOSAVE|SAVE]", -1, Read, None, shutdown,
        "Stops the server. NOSAVE skips the snapshot, and the log still holds every write.";
    "TIME", 1, Read, None, time, "The Unix time, as seconds and microseconds.";
});

pub(super) fn persistence<'c>(context: &ServerContext<'c>) -> Outcome<&'c Persistence> {
    context.persistence.ok_or("ERR this server runs with --in-memory, and saves nothing".into())
}

fn save(context: &mut ServerContext<'_>, _: Args<'_>) -> Outcome {
    persistence(context)?;
    context.connection.client.interrupt = Some(Interrupt::Save);
    Ok(())
}

fn save_in_background(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let schedule = match args {
        [_] => false,
        [_, option] if is(option, "SCHEDULE") => true,
        _ => return Err(Failure::SYNTAX),
    };
    let running = persistence(context)?.announce_save();
    if running && !schedule {
        return Err("ERR Background save already in progress".into());
    }
    drop(context.signals.save());
    context.reply.status(if running {
        "Background saving scheduled"
    } else {
        "Background saving started"
    });
    Ok(())
}

fn last_save(context: &mut ServerContext<'_>, _: Args<'_>) -> Outcome {
    context.reply.count(last_save_time(context));
    Ok(())
}

pub(super) fn last_save_time(context: &ServerContext<'_>) -> u64 {
    context
        .persistence
        .map_or(context.started / 1_000_000, |persistence| persistence.status().last_save)
}

fn shutdown(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let mut snapshot = true;
    for option in &args[1..] {
        match keyword(option).as_str() {
            "NOSAVE" => snapshot = false,
            "SAVE" | "NOW" | "FORCE" => {}
            _ => return Err(Failure::SYNTAX),
        }
    }
    context.connection.client.interrupt = Some(Interrupt::Shutdown(Shutdown { snapshot }));
    Ok(())
}

fn time(context: &mut ServerContext<'_>, _: Args<'_>) -> Outcome {
    let now = context.now;
    context.reply.array(2);
    [now / 1_000_000, now % 1_000_000]
        .iter()
        .for_each(|part| context.reply.text(&part.to_string()));
    Ok(())
}
