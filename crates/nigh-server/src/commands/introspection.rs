//! COMMAND and MODULE: what the server says that it can do.

use nigh_commands::{Access, Args, Group, Keys, Outcome, Reply};

use super::context::ServerContext;
use super::{BLOOM_MODULE_VERSION, Row, ServerCommand, bad_subcommand, find, keyword, rows};
use crate::resp::Output;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Server {
    "COMMAND [COUNT|LIST|INFO name ...|DOCS name ...|GETKEYS command ...]", -1, Read, None, command,
        "Describes the commands.";
    "MODULE LIST", -2, Read, None, module, "Reports a module `bf` of version 80800, which clients look for.";
});

fn module(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    if args.len() > 2 || keyword(args[1]) != "LIST" {
        return Err(bad_subcommand(args, &["LIST"]));
    }
    write_modules(context.reply);
    Ok(())
}

pub(super) fn write_modules(reply: &mut Output) {
    reply.array(1);
    reply.map(4);
    ["name", "bf", "ver"].into_iter().for_each(|text| reply.text(text));
    reply.integer(BLOOM_MODULE_VERSION);
    ["path", "", "args"].into_iter().for_each(|text| reply.text(text));
    reply.array(0);
}

fn command(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let reply = &mut *context.reply;
    let names = args.get(2..).unwrap_or_default();
    let named = || -> Vec<_> {
        if names.is_empty() {
            rows().iter().map(Some).collect()
        } else {
            names.iter().map(|name| find(name)).collect()
        }
    };
    match (args.get(1).map_or("INFO".into(), |word| keyword(word)).as_str(), names) {
        ("COUNT", []) => reply.count(rows().len() as u64),
        ("LIST", []) => {
            reply.array(rows().len());
            rows().iter().for_each(|row| reply.text(&row.lowercase));
        }
        ("INFO", _) => {
            reply.array(named().len());
            named().into_iter().for_each(|row| write_info(reply, row));
        }
        ("DOCS", _) => {
            reply.map(named().iter().flatten().count());
            named().into_iter().flatten().for_each(|row| write_docs(reply, row));
        }
        ("GETKEYS", [_, ..]) => write_keys(reply, names)?,
        _ => return Err(bad_subcommand(args, &["COUNT", "LIST", "INFO", "DOCS", "GETKEYS"])),
    }
    Ok(())
}

fn write_keys(reply: &mut Output, args: Args<'_>) -> Outcome {
    let spec = find(args[0]).ok_or("ERR Invalid command specified")?.spec;
    if spec.keys == Keys::None {
        return Err("ERR The command has no key arguments".into());
    }
    if !spec.accepts(args.len()) {
        return Err("ERR Invalid number of arguments specified for command".into());
    }
    reply.array(spec.keys.of(args).count());
    spec.keys.of(args).for_each(|key| reply.bulk(key));
    Ok(())
}

fn write_info(reply: &mut Output, row: Option<&Row>) {
    let Some(Row { spec, lowercase, .. }) = row else { return reply.null() };
    let (mut flags, category) = match spec.access {
        Access::Write => (vec!["write", "denyoom"], Some("@write")),
        Access::Shrink => (vec!["write"], Some("@write")),
        _ if matches!(spec.group, Group::Connection | Group::Transaction | Group::Server) => {
            (vec![], None)
        }
        _ => (vec!["readonly"], Some("@read")),
    };
    flags.extend(spec.keys.are_counted().then_some("movablekeys"));
    let group = format!("@{}", spec.group.name());
    reply.array(10);
    reply.text(lowercase);
    reply.integer(spec.arity.into());
    write_words(reply, &flags);
    let (first, last) = spec.keys.fixed_range();
    [first, last, spec.keys.step()].into_iter().for_each(|position| reply.integer(position.into()));
    write_words(reply, &category.into_iter().chain([group.as_str()]).collect::<Vec<_>>());
    // Tips, key specifications and subcommands.
    (0..3).for_each(|_| reply.set(0));
}

fn write_words(reply: &mut Output, words: &[&str]) {
    reply.set(words.len());
    words.iter().for_each(|word| reply.status(word));
}

fn write_docs(reply: &mut Output, row: &Row) {
    reply.text(&row.lowercase);
    reply.map(3);
    for (name, text) in [
        ("summary", row.spec.summary),
        ("group", row.spec.group.name()),
        ("syntax", row.spec.syntax),
    ] {
        reply.text(name);
        reply.text(text);
    }
}
