//! CLIENT.

use nigh_commands::{Args, Failure, Outcome, Reply, args};

use super::{Command, bad_subcommand, integer, keyword};
use crate::batch::Batch;

pub(super) const COMMANDS: &[Command] = nigh_commands::rows!(Command: Connection {
    "CLIENT ID|INFO|LIST|GETNAME|SETNAME|SETINFO ...", -2, Read, None, client, "Names and lists connections.";
});

const LONGEST_LABEL: usize = 1024;

fn client(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    batch.publish();
    let (card, reply) = (&batch.client.card, &mut *batch.reply);
    match (keyword(args[1]).as_str(), &args[2..]) {
        ("ID", []) => reply.count(card.lock().id),
        ("INFO", []) => reply.verbatim(&card.lock().line()),
        ("LIST", filter) => reply.verbatim(&list(batch.engine, filter)?),
        ("GETNAME", []) => match card.lock().name.as_str() {
            "" => reply.null(),
            name => reply.text(name),
        },
        ("SETNAME", [name]) => {
            card.lock().name = client_name(name)?;
            reply.ok();
        }
        ("SETINFO", [field, value]) => {
            let text = || label(&args::quoted(field), value);
            match keyword(field).as_str() {
                "LIB-NAME" => card.lock().library_name = text()?,
                "LIB-VER" => card.lock().library_version = text()?,
                _ => {
                    return Err(format!("ERR Unrecognized option '{}'", args::quoted(field)).into());
                }
            }
            reply.ok();
        }
        _ => {
            return Err(bad_subcommand(
                args,
                &["ID", "INFO", "LIST", "GETNAME", "SETNAME", "SETINFO"],
            ));
        }
    }
    Ok(())
}

fn list(engine: &crate::engine::Engine, filter: Args<'_>) -> Outcome<String> {
    Ok(match filter {
        [] => engine.clients.list(|_| true),
        [option, name] if args::is(option, "TYPE") => {
            engine.clients.list(|_| args::is(name, "normal"))
        }
        [option, ids @ ..] if args::is(option, "ID") && !ids.is_empty() => {
            let ids = ids
                .iter()
                .map(|id| integer(id))
                .collect::<Outcome<std::collections::HashSet<_>>>()?;
            engine.clients.list(|id| ids.contains(&(id as i64)))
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
