//! The file of a profile.

use super::Profile;
use super::chunk::{ColumnType, Oddities};
use super::column::{ColumnProfile, MAX_COUNT};
use super::extremes::WideIntegers;
use crate::codec::{Body, Reader, Writer};
use crate::error::require_valid;
use crate::sketch::{PROFILE_TAG, collection_file_methods};
use crate::{Error, ErrorKind, Result};

const IMPOSSIBLE: &str = "the profile has an impossible column";

impl Profile {
    fn write(&self, out: &mut Writer<'_>) {
        out.u64(self.rows);
        out.u32(self.columns.len() as u32);
        self.columns.iter().for_each(|column| write_column(column, out));
    }

    fn read(tag: u8, input: &mut Reader<'_>) -> Result<Self> {
        if tag != PROFILE_TAG {
            return Err(Error::new(ErrorKind::Mismatch, "the file holds no profile of a table"));
        }
        let (mut profile, len) = (Self { rows: input.u64()?, ..Self::default() }, input.u32()?);
        require_valid(profile.rows <= MAX_COUNT && len as usize <= Self::MAX_COLUMNS, IMPOSSIBLE)?;
        for _ in 0..len {
            let column = read_column(input)?;
            let fits = column.absent <= profile.rows && profile.column(&column.name).is_none();
            require_valid(fits, IMPOSSIBLE)?;
            profile.push(column)?;
        }
        Ok(profile)
    }
}

fn write_column(column: &ColumnProfile, out: &mut Writer<'_>) {
    let Oddities { nans, infinities: [below, above], has_fractions, wide } = column.oddities;
    out.bytes(&column.name);
    out.u8(column.column_type as u8);
    for count in [column.absent, column.empty, column.values, column.uncounted, nans, below, above]
    {
        out.u64(count);
    }
    out.u8(u8::from(has_fractions) | u8::from(wide.0.is_some()) << 1);
    for end in wide.0.into_iter().flatten() {
        out.u64(end as u64);
        out.u64((end >> 64) as u64);
    }
    column.distinct.write_body(out);
    column.top.write_body(out);
    column.numbers.write_body(out);
}

fn read_column(input: &mut Reader<'_>) -> Result<ColumnProfile> {
    let (name, column_type) = (input.bytes()?, ColumnType::ALL.get(usize::from(input.u8()?)));
    let column_type = *column_type.ok_or_else(|| Error::corrupt(IMPOSSIBLE))?;
    let mut counts = [0; 7];
    for count in &mut counts {
        *count = input.u64()?;
    }
    let ([absent, empty, values, uncounted, nans, below, above], flags) = (counts, input.u8()?);
    require_valid(flags < 4 && counts.iter().all(|count| *count <= MAX_COUNT), IMPOSSIBLE)?;
    let mut end = || Ok::<_, Error>(i128::from(input.u64()?) | i128::from(input.u64()?) << 64);
    let wide = WideIntegers(if flags & 2 == 0 { None } else { Some([end()?, end()?]) });
    let oddities =
        Oddities { nans, infinities: [below, above], has_fractions: flags & 1 != 0, wide };
    let (distinct, top) = (Body::read_body(input)?, crate::TopK::read_body(input)?);
    top.check_unextended()?;
    let numbers = crate::TDigest::read_body(input)?;
    let counted = numbers.len() + nans + below + above;
    let adds_up = match column_type {
        ColumnType::Text => counted == numbers.len() && counted <= values,
        _ => counted == if column_type.is_numeric() { values } else { 0 },
    };
    require_valid(adds_up && top.total() <= values, IMPOSSIBLE)?;
    Ok(ColumnProfile {
        name,
        column_type,
        absent,
        empty,
        values,
        uncounted,
        distinct,
        top,
        numbers,
        oddities,
    })
}

collection_file_methods!(Profile, PROFILE_TAG);
