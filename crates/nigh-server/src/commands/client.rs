//! CLIENT.

use nigh_commands::{Args, Failure, Outcome, Reply, args};

use super::context::ServerContext;
use super::{ServerCommand, bad_subcommand, integer, keyword};
use crate::engine::Clients;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Connection {
    "CLIENT ID|INFO|LIST|GETNAME|SETNAME|SETINFO ...", -2, Read, None, client, "Names and lists connections.";
});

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
        _ => {
            return Err(bad_subcommand(
                args,
                &["ID", "INFO", "LIST", "GETNAME", "SETNAME", "SETINFO"],
            ));
        }
    }
    Ok(())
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
