//! CLIENT.

use std::time::Duration;

use nigh_commands::{Args, Failure, Outcome, Reply, args};

use super::context::ServerContext;
use super::{ServerCommand, bad_subcommand, integer, keyword, timeout};
use crate::engine::{ClientInfo, Clients, Interrupt, Paused};

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Connection {
    "CLIENT ID|INFO|LIST|GETNAME|SETNAME|SETINFO|KILL|PAUSE|UNPAUSE ...", -2, Read, None, client,
        "Names, lists and closes connections. `PAUSE milliseconds [WRITE|ALL]` [holds commands back](server.md#pausing).";
});

const SUBCOMMANDS: &[&str] =
    &["ID", "INFO", "LIST", "GETNAME", "SETNAME", "SETINFO", "KILL", "PAUSE", "UNPAUSE"];
const LONGEST_LABEL: usize = 1024;

fn client(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let (clients, now) = (context.clients, context.now);
    let (info, reply) = (&context.connection.client.info, &mut *context.reply);
    match (keyword(args[1]).as_str(), &args[2..]) {
        ("ID", []) => reply.count(info.lock().id),
        ("INFO", []) => reply.verbatim(&info.lock().line(now)),
        ("LIST", filter) => reply.verbatim(&list(clients, now, filter)?),
        ("GETNAME", []) => match info.lock().name.as_str() {
            "" => reply.null(),
            name => reply.text(name),
        },
        ("SETNAME", [name]) => {
            info.lock().name = client_name(name)?;
            reply.ok();
        }
        ("SETINFO", [field, value]) => {
            let text = || label(&args::quoted(field), value);
            match keyword(field).as_str() {
                "LIB-NAME" => info.lock().library_name = text()?,
                "LIB-VER" => info.lock().library_version = text()?,
                _ => {
                    return Err(format!("ERR Unrecognized option '{}'", args::quoted(field)).into());
                }
            }
            reply.ok();
        }
        ("KILL", [address]) => {
            if kill(context, &[b"ADDR", address, b"SKIPME", b"no"])? == 0 {
                return Err("ERR No such client".into());
            }
            context.reply.ok();
        }
        ("KILL", filters @ [_, ..]) => {
            let killed = kill(context, filters)?;
            context.reply.count(killed as u64);
        }
        ("PAUSE", [millis, mode @ ..]) if mode.len() < 2 => {
            let what = match mode.first().map(|mode| keyword(mode)).as_deref() {
                None | Some("ALL") => Paused::All,
                Some("WRITE") => Paused::Writes,
                Some(_) => return Err("ERR CLIENT PAUSE mode must be WRITE or ALL".into()),
            };
            clients.pause.start(what, Duration::from_millis(timeout(millis, now)?));
            reply.ok();
            context.connection.client.interrupt.get_or_insert(Interrupt::Pause);
        }
        ("UNPAUSE", []) => {
            clients.pause.end();
            reply.ok();
        }
        _ => return Err(bad_subcommand(args, SUBCOMMANDS)),
    }
    Ok(())
}

/// Closes the clients that pass all the filters, and tells how many there were.
fn kill(context: &mut ServerContext<'_>, filters: Args<'_>) -> Outcome<usize> {
    let (mut id, mut address, mut local_address) = (None, None, None);
    let (mut least_age, mut is_normal, mut skips_own) = (0, true, true);
    for pair in filters.chunks(2) {
        let &[name, value] = pair else { return Err(Failure::SYNTAX) };
        match (keyword(name).as_str(), keyword(value).as_str()) {
            ("ID", _) => {
                let positive = args::integer(value).filter(|id| *id > 0);
                id = Some(positive.ok_or("ERR client-id should be greater than 0")? as u64);
            }
            ("MAXAGE", _) => match args::integer(value) {
                Some(seconds @ 1..) => least_age = seconds as u64,
                Some(_) => return Err("ERR maxage should be greater than 0".into()),
                None => return Err("ERR maxage is not an integer or out of range".into()),
            },
            ("ADDR", _) => address = Some(value),
            ("LADDR", _) => local_address = Some(value),
            ("TYPE", "NORMAL") => is_normal = true,
            ("TYPE", "MASTER" | "REPLICA" | "SLAVE" | "PUBSUB") => is_normal = false,
            ("TYPE", _) => {
                return Err(format!("ERR Unknown client type '{}'", args::quoted(value)).into());
            }
            ("USER", _) if value == b"default" => {}
            ("USER", _) => return Err(format!("ERR No such user '{}'", args::quoted(value)).into()),
            ("SKIPME", answer @ ("YES" | "NO")) => skips_own = answer == "YES",
            _ => return Err(Failure::SYNTAX),
        }
    }
    let (now, client) = (context.now, &mut *context.connection.client);
    let passes = |info: &ClientInfo| {
        is_normal
            && id.is_none_or(|id| id == info.id)
            && address.is_none_or(|address| address == info.address.as_bytes())
            && local_address.is_none_or(|address| address == info.local_address.as_bytes())
            && now.saturating_sub(info.connected) / 1_000_000 >= least_age
    };
    let own_id = client.info.lock().id;
    // Its own connection closes only after the reply.
    let kills_own = !skips_own && passes(&client.info.lock());
    if kills_own {
        client.interrupt = Some(Interrupt::Close);
    }
    Ok(usize::from(kills_own) + context.clients.kill(|info| info.id != own_id && passes(info)))
}

fn list(clients: &Clients, now: u64, filter: Args<'_>) -> Outcome<String> {
    Ok(match filter {
        [] => clients.list(now, |_| true),
        [option, name] if args::is(option, "TYPE") => {
            clients.list(now, |_| args::is(name, "normal"))
        }
        [option, ids @ ..] if args::is(option, "ID") && !ids.is_empty() => {
            let ids = ids
                .iter()
                .map(|id| integer(id))
                .collect::<Outcome<std::collections::HashSet<_>>>()?;
            clients.list(now, |id| ids.contains(&(id as i64)))
        }
        _ => return Err(Failure::SYNTAX),
    })
}

pub(super) fn client_name(word: &[u8]) -> Outcome<String> {
    label("Client names", word)
}

/// Text that will stand as one field of a CLIENT LIST line.
fn label(what: &str, word: &[u8]) -> Outcome<String> {
    if word.len() > LONGEST_LABEL {
        return Err(format!("ERR {what} cannot be longer than {LONGEST_LABEL} bytes.").into());
    }
    if !word.iter().all(u8::is_ascii_graphic) {
        return Err(
            format!("ERR {what} cannot contain spaces, newlines or special characters.").into()
        );
    }
    Ok(String::from_utf8_lossy(word).into())
}
