//! Unites Redis-layout Bloom filters that may have grown, sub-filter by sub-filter.
//!
//! An item is present if any sub-filter has it, so the result has every item of both. It keeps its
//! error only if the two are mostly the same items, as a filter and an earlier copy of it are.

use std::iter::successors;
use std::ops::Range;

use nigh::redis::Bloom;
use nigh::{Error, ErrorKind, Result};

/// SCANDUMP's header is a count of items (u64), a count of sub-filters (u32), these options, and a
/// record for each sub-filter.
const OPTIONS: Range<usize> = 12..20;
const RECORD_LEN: usize = 53;
/// The count of items in a record.
const ITEMS: Range<usize> = 16..24;

/// The union, and the fill of the fullest sub-filter that changed. It is `None` if `theirs` has
/// every bit of `ours`.
pub(super) fn unite(ours: &Bloom, theirs: Bloom) -> Result<Option<(Bloom, f64)>> {
    let (mut links, mut fill) = (split(&theirs).collect::<Result<Vec<_>>>()?, None);
    drop(theirs);
    for (index, our_link) in split(ours).enumerate() {
        let our_link = our_link?;
        match links.get_mut(index) {
            None => links.push(our_link),
            Some(link) => {
                let mut union = link.clone();
                union.merge(&our_link)?;
                if arrays(&union).eq(arrays(link)) {
                    continue;
                }
                // A count is exact until the bits come from both sides.
                *link = if arrays(&union).eq(arrays(&our_link)) { our_link } else { union };
            }
        }
        let share = links[index].len() as f64 / links[index].capacity().max(1) as f64;
        fill = Some(share.max(fill.unwrap_or(0.0)));
    }
    fill.map(|fill| Ok((join(&links)?, fill))).transpose()
}

/// All its bits, in chunks that each lie in one sub-filter.
fn arrays(filter: &Bloom) -> impl Iterator<Item = &[u8]> {
    let at = |offset| filter.dump_chunk(offset).map(|chunk| (offset, chunk));
    let places = successors(at(0), move |(offset, chunk)| at(offset + chunk.len() as u64));
    places.map(|(_, chunk)| chunk)
}

/// Each sub-filter, as a filter of its own.
fn split(filter: &Bloom) -> impl Iterator<Item = Result<Bloom>> {
    let (header, mut chunks) = (filter.dump_header(), arrays(filter));
    (0..filter.sub_filters()).map(move |index| {
        let record = &header[OPTIONS.end + index * RECORD_LEN..][..RECORD_LEN];
        build(
            &[&record[ITEMS], &1u32.to_ne_bytes(), &header[OPTIONS], record].concat(),
            &mut chunks,
        )
    })
}

fn join(links: &[Bloom]) -> Result<Bloom> {
    let items = links.iter().map(Bloom::len).fold(0, u64::saturating_add);
    let mut header = [&items.to_ne_bytes()[..], &(links.len() as u32).to_ne_bytes()].concat();
    header.extend(&links[0].dump_header()[OPTIONS]);
    links.iter().for_each(|link| header.extend(&link.dump_header()[OPTIONS.end..]));
    build(&header, &mut links.iter().flat_map(arrays))
}

/// Takes as many chunks as the header calls for.
fn build<'a>(header: &[u8], chunks: &mut impl Iterator<Item = &'a [u8]>) -> Result<Bloom> {
    let (mut filter, mut offset) = (Bloom::from_dump_header(header)?, 0);
    while filter.dump_chunk(offset).is_some() {
        let loaded = chunks.next().filter(|chunk| filter.load_chunk(offset, chunk) == Some(true));
        let misfit = || Error::new(ErrorKind::Corrupt, "a filter's bits do not fit its header");
        offset += loaded.ok_or_else(misfit)?.len() as u64;
    }
    Ok(filter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(mut filter: Bloom, numbers: Range<u32>) -> Bloom {
        filter.insert_iter(numbers.map(|number| number.to_string())).unwrap();
        filter
    }

    #[test]
    fn a_filter_absorbs_an_earlier_copy_exactly() {
        let earlier = with(Bloom::new(100, 0.01).unwrap(), 0..250);
        let later = with(earlier.clone(), 250..2000);
        assert_eq!(unite(&later, earlier.clone()).unwrap().unwrap().0, later);
        assert!(unite(&earlier, later).unwrap().is_none());
    }

    #[test]
    fn copies_that_have_drifted_apart_lose_no_item() {
        let common = with(Bloom::new(100, 0.01).unwrap(), 0..350);
        let (ours, theirs) = (with(common.clone(), 350..400), with(common, 400..2000));
        let (union, fill) = unite(&ours, theirs).unwrap().unwrap();
        assert!((0..2000).all(|number| union.contains(number.to_string())));
        assert!((1.0..1.25).contains(&fill) && union.false_positive_rate() < 0.02, "{fill}");
        assert!(unite(&ours, union).unwrap().is_none());
    }
}
