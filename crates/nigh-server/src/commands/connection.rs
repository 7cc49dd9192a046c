//! Commands about the connection itself.

use nigh_commands::{Args, Failure, Outcome, Reply, args};
use subtle::ConstantTimeEq;

use super::client::client_name;
use super::introspection::write_modules;
use super::{Command, REDIS_VERSION, database, keyword};
use crate::batch::Batch;
use crate::session::Interrupt;

pub(super) const COMMANDS: &[Command] = nigh_commands::rows!(Command: Connection {
    "PING [message]", -1, Read, None, ping, "PONG, or the message.";
    "ECHO message", 2, Read, None, ping, "The message.";
    "AUTH [default] password", -2, Read, None, auth, "Logs in. The only user is `default`.";
    "HELLO [2|3 [AUTH default password] [SETNAME name]]", -1, Read, None, hello,
        "Switches the protocol, and describes the server.";
    "SELECT index", 2, Read, None, select, "Switches to one of the databases 0 to 15.";
    "RESET", 1, Read, None, reset, "Makes the connection as new.";
    "QUIT", -1, Read, None, quit, "Closes the connection.";
    "READONLY", 1, Read, None, accept, "Has no effect. Some tools send it to any server.";
    "READWRITE", 1, Read, None, accept, "Has no effect.";
});

fn ping(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    match args {
        [_] => batch.reply.status("PONG"),
        [_, message] => batch.reply.bulk(message),
        _ => return Err(Failure::Arity),
    }
    Ok(())
}

fn accept(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    batch.reply.ok();
    Ok(())
}

fn auth(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    match args {
        [_, _] if batch.engine.config.password.is_none() => {
            return Err(
                "ERR AUTH <password> called without any password configured for the default user. \
                        Are you sure your configuration is correct?"
                    .into(),
            );
        }
        [_, password] => log_in(batch, b"default", password)?,
        [_, user, password] => log_in(batch, user, password)?,
        _ => return Err(Failure::SYNTAX),
    }
    accept(batch, args)
}

fn log_in(batch: &mut Batch<'_>, user: &[u8], offered: &[u8]) -> Outcome {
    let right =
        batch.engine.config.password.as_ref().is_none_or(|password| is_password(offered, password));
    if !right || user != b"default" {
        return Err("WRONGPASS invalid username-password pair or user is disabled.".into());
    }
    batch.client.authenticated = true;
    Ok(())
}

/// The time depends only on the length of what was offered.
fn is_password(offered: &[u8], password: &[u8]) -> bool {
    let same_length = (offered.len() as u64).ct_eq(&(password.len() as u64));
    offered
        .iter()
        .zip(password.iter().cycle())
        .fold(same_length, |same, (a, b)| same & a.ct_eq(b))
        .into()
}

fn hello(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let resp3 = match args.get(1).map(|version| args::integer(version)) {
        None => batch.reply.resp3,
        Some(Some(version @ (2 | 3))) => version == 3,
        Some(Some(_)) => return Err("NOPROTO unsupported protocol version".into()),
        Some(None) => return Err("ERR Protocol version is not an integer or out of range".into()),
    };
    let (mut options, mut credentials, mut name) = (args.get(2..).unwrap_or_default(), None, None);
    while let [option, values @ ..] = options {
        match (keyword(option).as_str(), values) {
            ("AUTH", [user, password, rest @ ..]) => {
                (credentials, options) = (Some((user, password)), rest)
            }
            ("SETNAME", [word, rest @ ..]) => (name, options) = (Some(client_name(word)?), rest),
            _ => {
                return Err(
                    format!("ERR Syntax error in HELLO option '{}'", args::quoted(option)).into()
                );
            }
        }
    }
    if let Some((user, password)) = credentials {
        log_in(batch, user, password)?;
    }
    if !batch.client.authenticated {
        return Err("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO \
                    <proto> AUTH <user> <pass> option can be used to authenticate the client and select the \
                    RESP protocol version at the same time"
            .into());
    }
    let mut card = batch.client.card.lock();
    if let Some(name) = name {
        card.name = name;
    }
    let reply = &mut *batch.reply;
    reply.resp3 = resp3;
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"]
        .into_iter()
        .for_each(|text| reply.text(text));
    reply.integer(2 + i64::from(resp3));
    reply.text("id");
    reply.count(card.id);
    ["mode", "standalone", "role", "master", "modules"]
        .into_iter()
        .for_each(|text| reply.text(text));
    write_modules(reply);
    Ok(())
}

fn select(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let too_wide = "ERR value is out of range, value must between -2147483648 and 2147483647";
    i32::try_from(super::integer(args[1])?).or(Err(too_wide))?;
    batch.keys.db = database(args[1])?;
    accept(batch, args)
}

fn reset(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    batch.unwatch_all();
    batch.client.transaction = None;
    batch.client.authenticated = batch.engine.config.password.is_none();
    batch.client.card.lock().name.clear();
    (batch.keys.db, batch.reply.resp3) = (0, false);
    batch.reply.status("RESET");
    Ok(())
}

fn quit(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    batch.client.interrupt = Some(Interrupt::Close);
    accept(batch, args)
}
