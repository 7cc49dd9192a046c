//! BF.DEBUG.

use nigh::Sketch;
use nigh::host::FilterPart;

use super::find;
use crate::{Args, Context, Failure, Outcome, Reply, double};

pub(super) fn debug(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let parts: Vec<_> = match find(context.keys, args[1])?.ok_or(Failure::NOT_FOUND)? {
        Sketch::RedisBloom(filter) => filter.parts().collect(),
        Sketch::ScalableBloom(filter) => filter.parts().collect(),
        Sketch::Bloom(filter) => vec![filter.part()],
        _ => return Err(Failure::WRONG_TYPE),
    };
    reply_debug(
        context.reply,
        parts.iter().map(|part| part.len).fold(0, u64::saturating_add),
        &parts,
    );
    Ok(())
}

pub(super) fn reply_debug(reply: &mut dyn Reply, items: u64, parts: &[FilterPart]) {
    reply.array(1 + parts.len());
    reply.bulk(format!("size:{items}").as_bytes());
    for &FilterPart { bytes, hashes, hash_bits, capacity, len, error } in parts {
        let (bits, ratio) = (8 * bytes, double::format_rate(error));
        let line = format!(
            "bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{hash_bits} capacity:{capacity} \
             size:{len} ratio:{ratio}"
        );
        reply.bulk(line.as_bytes());
    }
}
