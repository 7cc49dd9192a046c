//! The commands that recreate a value exactly, for an AOF rewrite or a slot migration. Those of the
//! Redis layout are ones that RedisBloom takes.

use std::ffi::CStr;

use nigh::Sketch;
use nigh::host::HEADER_LEN;
use nigh_commands::upload::chunk_at;
use nigh_commands::{ModuleType, ModuleValue, dump};

/// Takes a command's name, and the number and bytes that follow its key.
type Emit<'a> = &'a dyn Fn(&CStr, i64, &[u8]);

const NATIVE: &CStr = c"SKETCH.LOADCHUNK";

pub(crate) fn commands(value: &ModuleValue, emit: Emit<'_>) {
    let restore = || emit(c"RESTORE", 0, &dump::of_module_value(value));
    match value {
        ModuleValue::Sketch(Sketch::RedisBloom(filter)) => {
            load_chunks(c"BF.LOADCHUNK", &filter.dump_header(), |at| filter.dump_chunk(at), emit)
        }
        ModuleValue::Sketch(Sketch::RedisCuckoo(filter)) => match filter.dump_header() {
            Ok(header) => load_chunks(c"CF.LOADCHUNK", &header, |at| filter.dump_chunk(at), emit),
            Err(_) => restore(),
        },
        _ if value.module_type() != ModuleType::Native => restore(),
        ModuleValue::Sketch(sketch) => {
            let (mut cursor, mut chunk) = chunk_at(sketch, 0);
            while cursor != 0 {
                emit(NATIVE, cursor, &chunk);
                (cursor, chunk) = chunk_at(sketch, cursor);
            }
        }
        ModuleValue::Upload(upload) => {
            let mut chunks = upload.chunks();
            let (header, rest) = chunks.next().unwrap_or_default().split_at(HEADER_LEN);
            let mut rest = [rest].into_iter().chain(chunks).filter(|chunk| !chunk.is_empty());
            load_chunks(NATIVE, header, |_| rest.next(), emit);
        }
    }
}

/// A chunk's cursor is one more than the offset of its end.
fn load_chunks<'a>(
    name: &CStr,
    header: &[u8],
    mut chunk_from: impl FnMut(u64) -> Option<&'a [u8]>,
    emit: Emit<'_>,
) {
    emit(name, 1, header);
    let mut offset = 0;
    while let Some(chunk) = chunk_from(offset) {
        offset += chunk.len() as u64;
        emit(name, 1 + offset as i64, chunk);
    }
}
