//! The two forms in which Redis and Valkey dump small sets.

use nigh::Result;

use super::reader::Reader;
use super::{malformed, member};

/// A u32 width, a u32 count, and that many signed integers.
pub(super) fn read_integers(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut input = Reader::new(bytes);
    let width = u32::from_le_bytes(input.array()?);
    let count = u32::from_le_bytes(input.array()?);
    if !matches!(width, 2 | 4 | 8) || 8 + u64::from(width) * u64::from(count) != bytes.len() as u64
    {
        return Err(malformed());
    }
    (0..count).map(|_| number(input.signed(width as usize)?)).collect()
}

/// A u32 size, a u16 count, entries, and `ff`. Each entry ends with its own length, for walking back.
pub(super) fn read_listpack(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut input = Reader::new(bytes);
    let size = u32::from_le_bytes(input.array()?);
    let count = u16::from_le_bytes(input.array()?);
    let mut members = Vec::new();
    while let [first @ ..=0xFE] = input.array()? {
        let (member, len) = read_entry(first, &mut input)?;
        let back_length =
            [127, 16_382, 2_097_150, 268_435_454].partition_point(|most| *most < len) + 1;
        input.take(back_length as u64)?;
        members.push(member);
    }
    let counted = count == u16::MAX || usize::from(count) == members.len();
    if counted && size as usize == bytes.len() { Ok(members) } else { Err(malformed()) }
}

/// The member, and the bytes that it took.
fn read_entry(first: u8, input: &mut Reader<'_>) -> Result<(Vec<u8>, u64)> {
    let (prefix_len, len) = match first {
        0x00..0x80 => return Ok((number(first.into())?, 1)),
        0x80..0xC0 => (1, u64::from(first & 0x3F)),
        0xC0..0xE0 => {
            let thirteen_bits = i16::from_be_bytes([first, input.array::<1>()?[0]]) << 3 >> 3;
            return Ok((number(thirteen_bits.into())?, 2));
        }
        0xE0..0xF0 => (2, u16::from_be_bytes([first & 0x0F, input.array::<1>()?[0]]).into()),
        0xF0 => (5, u32::from_le_bytes(input.array()?).into()),
        0xF1..=0xF4 => {
            let width = [2, 3, 4, 8][usize::from(first - 0xF1)];
            return Ok((number(input.signed(width)?)?, 1 + width as u64));
        }
        _ => return Err(malformed()),
    };
    Ok((member(input.take(len)?)?, prefix_len + len))
}

fn number(value: i64) -> Result<Vec<u8>> {
    member(itoa::Buffer::new().format(value).as_bytes())
}
