//! OBJECT.

use nigh_commands::{Args, Outcome, Reply};

use super::context::KeyContext;
use super::{KeyCommand, bad_subcommand, keyword};
use crate::store::Value;

pub(super) const COMMANDS: &[KeyCommand] = nigh_commands::rows!(KeyCommand: Keyspace {
    "OBJECT ENCODING key", -2, Read, Second, object,
        "How the value is stored: `hashtable` for a set, and `raw` for any other.";
});

fn object(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    let ("ENCODING", [key]) = (keyword(args[1]).as_str(), &args[2..]) else {
        return Err(bad_subcommand(args, &["ENCODING"]));
    };
    match context.keys.value(key) {
        Some(Value::Set(_)) => context.reply.text("hashtable"),
        Some(_) => context.reply.text("raw"),
        None => context.reply.null(),
    }
    Ok(())
}
