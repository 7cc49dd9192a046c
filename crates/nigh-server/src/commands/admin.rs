//! Saving, stopping and the time.

use nigh_commands::args::is;
use nigh_commands::{Args, Failure, Outcome, Reply};

use super::{Command, keyword};
use crate::batch::Batch;
use crate::clock;
use crate::engine::Shutdown;
use crate::persist::Persistence;
use crate::session::Interrupt;

pub(super) const COMMANDS: &[Command] = nigh_commands::rows!(Command: Server {
    "SAVE", 1, Read, None, save, "Writes a snapshot, and replies when it is durable. Other clients go on.";
    "BGSAVE [SCHEDULE]", -1, Read, None, save_in_background, "Starts a snapshot.";
    "LASTSAVE", 1, Read, None, last_save, "The Unix time of the last snapshot, or of the start.";
    "SHUTDOWN [NOSAVE|SAVE]", -1, Read, None, shutdown,
        "Stops the server. NOSAVE skips the snapshot, and the log still holds every write.";
    "TIME", 1, Read, None, time, "The Unix time, as seconds and microseconds.";
});

fn persistence<'a>(batch: &Batch<'a>) -> Outcome<&'a Persistence> {
    batch
        .engine
        .persistence
        .as_ref()
        .ok_or("ERR this server runs with --in-memory, and saves nothing".into())
}

fn save(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    persistence(batch)?;
    batch.client.interrupt = Some(Interrupt::Save);
    Ok(())
}

fn save_in_background(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let schedule = match args {
        [_] => false,
        [_, option] if is(option, "SCHEDULE") => true,
        _ => return Err(Failure::SYNTAX),
    };
    let running = persistence(batch)?.announce_save();
    if running && !schedule {
        return Err("ERR Background save already in progress".into());
    }
    drop(batch.engine.requests.save());
    batch.reply.status(if running {
        "Background saving scheduled"
    } else {
        "Background saving started"
    });
    Ok(())
}

fn last_save(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    batch.reply.count(last_save_time(batch.engine));
    Ok(())
}

pub(super) fn last_save_time(engine: &crate::engine::Engine) -> u64 {
    let started =
        || clock::micros().saturating_sub(engine.started.elapsed().as_micros() as u64) / 1_000_000;
    engine.persistence.as_ref().map_or_else(started, |persistence| persistence.status().last_save)
}

fn shutdown(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let mut snapshot = true;
    for option in &args[1..] {
        match keyword(option).as_str() {
            "NOSAVE" => snapshot = false,
            "SAVE" | "NOW" | "FORCE" => {}
            _ => return Err(Failure::SYNTAX),
        }
    }
    batch.client.interrupt = Some(Interrupt::Shutdown(Shutdown { snapshot }));
    Ok(())
}

fn time(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    let now = clock::micros();
    batch.reply.array(2);
    [now / 1_000_000, now % 1_000_000].iter().for_each(|part| batch.reply.text(&part.to_string()));
    Ok(())
}
