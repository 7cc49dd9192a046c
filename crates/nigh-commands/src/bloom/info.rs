//! BF.INFO.

use nigh::host::Either;
use nigh::{Sketch, either};

use super::{Scalable, find, item_count};
use crate::{Args, Context, Failure, Outcome, Reply, args};

/// The option that asks for each field of BF.INFO, and its name in the reply.
const FIELDS: [(&str, &str); 5] = [
    ("CAPACITY", "Capacity"),
    ("SIZE", "Size"),
    ("FILTERS", "Number of filters"),
    ("ITEMS", "Number of items inserted"),
    ("EXPANSION", "Expansion rate"),
];

/// `None` for a filter that cannot grow.
pub(super) fn expansion(sketch: &Sketch) -> Option<u32> {
    either!(Scalable::of(sketch)?, filter => filter.expansion())
}

/// The values of [`FIELDS`].
fn field_values(sketch: &Sketch) -> Outcome<[Option<u64>; 5]> {
    let memory = sketch.memory_bytes() as u64;
    let (capacity, size, filters) = match (Scalable::of(sketch), sketch) {
        (Some(Either::Redis(filter)), _) => {
            (filter.capacity(), filter.redis_size(), filter.sub_filters())
        }
        (Some(Either::Native(filter)), _) => (filter.capacity(), memory, filter.sub_filters()),
        (_, Sketch::Bloom(filter)) => (filter.capacity(), memory, 1),
        _ => return Err(Failure::WRONG_TYPE),
    };
    let (items, expansion) = (item_count(sketch)?, expansion(sketch).map(u64::from));
    Ok([Some(capacity), Some(size), Some(filters as u64), Some(items), expansion])
}

pub(super) fn info(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if args.len() > 3 {
        return Err(Failure::ARITY);
    }
    let values = field_values(find(context.keys, args[1])?.ok_or(Failure::NOT_FOUND)?)?;
    reply_info(context.reply, args, values)
}

/// Replies to BF.INFO, given the values of [`FIELDS`].
pub(super) fn reply_info(
    reply: &mut dyn Reply,
    args: Args<'_>,
    values: [Option<u64>; 5],
) -> Outcome {
    let wanted = match args.get(2) {
        None => 0..FIELDS.len(),
        Some(word) => {
            let index = FIELDS.iter().position(|(option, _)| args::is(word, option));
            index.map(|index| index..index + 1).ok_or("Invalid information value")?
        }
    };
    // In RESP2 a single field comes without its name.
    let named = args.len() == 2 || reply.is_resp3();
    if named {
        reply.map(wanted.len())
    } else {
        reply.array(1)
    }
    for index in wanted {
        if named {
            reply.status(FIELDS[index].1);
        }
        match values[index] {
            Some(value) => reply.count(value),
            None => reply.null(),
        }
    }
    Ok(())
}
