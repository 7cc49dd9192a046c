//! Commands about the connection itself.

use nigh_commands::{Args, Failure, Outcome, Reply, args};

use super::client::client_name;
use super::context::ServerContext;
use super::introspection::write_modules;
use super::{REDIS_VERSION, ServerCommand, database, keyword};
use crate::engine::Interrupt;
use crate::passwords::Rights;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Connection {
    "PING [message]", -1, Read, None, ping, "PONG, or the message.";
    "ECHO message", 2, Read, None, ping, "The message.";
    "AUTH [default] password", -2, Read, None, auth, "Logs in. The only user is `default`.";
    "HELLO [2|3 [AUTH default password] [SETNAME name]]", -1, Read, None, hello,
        "Switches the protocol, and describes the server.";
    "SELECT index", 2, Read, None, select, "Switches to one of the databases 0 to 15.";
    "QUIT", -1, Read, None, quit, "Closes the connection.";
    "READONLY", 1, Read, None, accept, "Has no effect. Some tools send it to any server.";
    "READWRITE", 1, Read, None, accept, "Has no effect.";
});

fn ping(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    match args {
        [_] => context.reply.status("PONG"),
        [_, message] => context.reply.bulk(message),
        _ => return Err(Failure::ARITY),
    }
    Ok(())
}

fn accept(context: &mut ServerContext<'_>, _: Args<'_>) -> Outcome {
    context.reply.ok();
    Ok(())
}

fn auth(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    match args {
        [_, _] if context.config.password.is_none() => {
            return Err(
                "ERR AUTH <password> called without any password configured for the default user. \
                        Are you sure your configuration is correct?"
                    .into(),
            );
        }
        [_, password] => log_in(context, b"default", password)?,
        [_, user, password] => log_in(context, user, password)?,
        _ => return Err(Failure::SYNTAX),
    }
    accept(context, args)
}

fn log_in(context: &mut ServerContext<'_>, user: &[u8], offered: &[u8]) -> Outcome {
    let rights = match context.config.password {
        Some(_) => context.clients.passwords.read().rights_of(offered),
        None => Some(Rights::Full),
    };
    let Some(rights) = rights.filter(|_| user == b"default") else {
        return Err("WRONGPASS invalid username-password pair or user is disabled.".into());
    };
    let client = &mut *context.connection.client;
    (client.authenticated, client.read_only) = (true, rights == Rights::ReadOnly);
    Ok(())
}

fn hello(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let resp3 = match args.get(1).map(|version| args::integer(version)) {
        None => context.reply.resp3,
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
        log_in(context, user, password)?;
    }
    if !context.connection.client.authenticated {
        return Err("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO \
                    <proto> AUTH <user> <pass> option can be used to authenticate the client and select the \
                    RESP protocol version at the same time"
            .into());
    }
    let mut info = context.connection.client.info.lock();
    if let Some(name) = name {
        info.name = name;
    }
    let reply = &mut *context.reply;
    reply.resp3 = resp3;
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"]
        .into_iter()
        .for_each(|text| reply.text(text));
    reply.integer(2 + i64::from(resp3));
    reply.text("id");
    reply.count(info.id);
    ["mode", "standalone", "role", "master", "modules"]
        .into_iter()
        .for_each(|text| reply.text(text));
    write_modules(reply);
    Ok(())
}

fn select(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let too_wide = "ERR value is out of range, value must between -2147483648 and 2147483647";
    i32::try_from(super::integer(args[1])?).or(Err(too_wide))?;
    *context.connection.db = database(args[1])?;
    accept(context, args)
}

fn quit(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    context.connection.client.interrupt = Some(Interrupt::Close);
    accept(context, args)
}
