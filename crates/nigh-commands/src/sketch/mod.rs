//! SKETCH.*: commands for a sketch of any kind.

mod format;
mod import;

use std::borrow::Cow;

use nigh::{Kind, Parameter, Sketch};

use self::format::Format;
use self::import::import;
use crate::window::RoleRow;
use crate::{
    Args, Command, Context, Failure, Family, Found, Keyspace, Outcome, Reply, Trouble, args, chunks,
};

pub(crate) const FAMILY: Family =
    Family { kinds: &[], commands: COMMANDS, fusions: &[], replay: None };

const COMMANDS: &[Command] = crate::rows!(Command: Sketch {
    "SKETCH.INFO key", 2, Read, First, info,
        "A map of `kind`, `layout`, `bytes`, `items`, `fill` and `error`, then the kind's own parameters. \
         The error is as it is now, and a fill above 1 means overfull. What has no meaning is null. \
         A sketch that is full or past its error ends with a field `trouble` that says so.";
    "SKETCH.EXPORT key [FORMAT NIGH|DATASKETCHES]", -2, Read, First, export,
        "The sketch file of any sketch, PF* keys included, or Apache DataSketches' image of a Theta sketch, a t-digest or a HyperLogLog in its layout.";
    "SKETCH.IMPORT key bytes [FORMAT NIGH|DATASKETCHES] [ITEMS TEXT|INTEGERS] [VALUES FLOAT|DOUBLE|INT|LONG|STRING] [REPLACE [KEEPTTL]] [MERGE [AT ms]]", -3, Write, First, import,
        "Creates the key from a sketch file, or from a DataSketches image. ITEMS states how an HLL or Theta sketch hashed its items, where the bytes do not, and VALUES the type in a KLL or frequent-items image. REPLACE overwrites any value, and drops its expiry unless KEEPTTL is given. MERGE adds the file's items to a key that exists. If that has a window and the file has none, they go into the pane of `AT`, or of now. Replies OK.";
    "SKETCH.SCANDUMP key cursor", 3, Read, First, scandump,
        "The next cursor and up to 16 MiB of any sketch. Start at 0, and stop when the cursor is 0 again.";
    "SKETCH.LOADCHUNK key cursor bytes", 4, Write, First, loadchunk,
        "Loads the pairs of SKETCH.SCANDUMP, in order, into a new key. The key is usable once it is \
         complete and its checksum holds, which it does not if the source changed meanwhile.";
});

pub(crate) const WINDOWED: &[RoleRow] = &[(Kind::Windowed, &["SKETCH.IMPORT"], import::timed)];

const BAD_CURSOR: Failure = Failure::fixed("ERR invalid cursor");

fn find<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Cow<'a, Sketch>> {
    match keys.get(key) {
        Found::Sketch(sketch) => Ok(Cow::Borrowed(sketch)),
        Found::String(bytes) if bytes.starts_with(b"HYLL") => {
            Ok(Cow::Owned(nigh::redis::HyperLogLog::from_redis_value(bytes.to_vec())?.into()))
        }
        Found::Missing => Err(Failure::NOT_FOUND),
        Found::Upload(_) => {
            Err("ERR the sketch is incomplete: not all of its chunks are loaded".into())
        }
        Found::String(_) | Found::Other => Err(Failure::WRONG_TYPE),
    }
}

fn info(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let sketch = find(context.keys, args[1])?;
    let time = crate::window::present(context, &sketch);
    let mut summary = sketch.summary_at(time);
    let trouble = Trouble::of(&sketch, context.settings, time).name();
    summary.parameters.extend(trouble.map(|name| ("trouble", Parameter::Word(name))));
    let common = [
        ("kind", Some(Parameter::Word(summary.kind.name()))),
        ("layout", Some(Parameter::Word(summary.layout.name()))),
        ("bytes", Some(Parameter::Integer(summary.bytes as u64))),
        ("items", summary.items.map(Parameter::Integer)),
        ("fill", summary.fill.map(Parameter::Real)),
        ("error", summary.error.map(Parameter::Real)),
    ];
    context.reply.map(common.len() + summary.parameters.len());
    let own = summary.parameters.into_iter().map(|(name, value)| (name, Some(value)));
    for (name, value) in common.into_iter().chain(own) {
        context.reply.status(name);
        write_parameter(context.reply, value);
    }
    Ok(())
}

fn write_parameter(reply: &mut dyn Reply, value: Option<Parameter>) {
    match value {
        None => reply.null(),
        Some(Parameter::Real(value)) => reply.double(value),
        Some(Parameter::Integer(value)) if i64::try_from(value).is_ok() => reply.count(value),
        Some(other) => reply.bulk(other.to_string().as_bytes()),
    }
}

fn export(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let format = match args[2..] {
        [] => Format::Nigh,
        [keyword, name] if args::is(keyword, "FORMAT") => Format::named(name)?,
        _ => return Err(Failure::ARITY),
    };
    let file = format.encode(&*find(context.keys, args[1])?)?;
    context.reply.owned_bulk(file);
    Ok(())
}

fn scandump(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let cursor = args::integer(args[2]).filter(|cursor| *cursor >= 0).ok_or(BAD_CURSOR)?;
    chunks::scan(context.reply, &*find(context.keys, args[1])?, cursor);
    Ok(())
}

fn loadchunk(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let cursor = args::integer(args[2]).ok_or(BAD_CURSOR)?;
    chunks::load(context, args[1], cursor, args[3], |_| true)
}
