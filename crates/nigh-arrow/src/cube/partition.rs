//! The groups whose fingerprints start alike, with their sketches.

use std::collections::HashMap;
use std::mem;

use foldhash::fast::FixedState;
use nigh::{Sketch, Union};

use super::Measure;
use super::chunk::{Chunk, Measured};
use super::values::{Values, sort_by_class};
use crate::files::Files;
use crate::workers::{Watch, grow};
use crate::{Cause, Failure};

/// So many bytes of values wait, besides those of small groups, before they are sorted by group.
const WAITING_BYTES: usize = 1 << 19;
/// Each sort looks at every group, and so must wait for some values for each.
const WAITING_BYTES_A_GROUP: usize = 64;
/// A group gets its sketch once its values take as much as an empty one does, or as this.
const SMALL_GROUP_BYTES: usize = 1 << 10;
/// A sketch takes so many values between two looks for an interrupt.
const STRETCH: usize = 1 << 15;

pub(super) struct Partition {
    groups: HashMap<u128, u32, FixedState>,
    first_rows: Vec<u64>,
    states: Vec<State>,
}

/// What all groups have of one measure.
#[derive(Default)]
struct State {
    unions: Vec<Union>,
    /// Most groups never have one until the end, and then only while it is written.
    sketches: Vec<Option<Sketch>>,
    waiting: Values,
    /// The group of each waiting value.
    owners: Vec<u32>,
    /// The bytes that were left waiting by the last sort.
    left_bytes: usize,
}

impl Partition {
    pub(super) fn new(measures: usize) -> Self {
        let states = std::iter::repeat_with(State::default).take(measures).collect();
        Self { groups: HashMap::default(), first_rows: Vec::new(), states }
    }

    pub(super) fn first_rows(&self) -> &[u64] {
        &self.first_rows
    }

    #[cold]
    pub(super) fn start_group(&mut self, fingerprint: u128, row: u64) -> Result<u32, Failure> {
        let group = u32::try_from(self.first_rows.len()).map_err(|_| Cause::OutOfMemory)?;
        grow(&mut self.first_rows, 1)?;
        self.groups.try_reserve(1).map_err(|_| Cause::OutOfMemory)?;
        self.groups.insert(fingerprint, group);
        self.first_rows.push(row);
        Ok(group)
    }

    /// Takes the rows that the chunk has for the partition at this place.
    pub(super) fn add(
        &mut self,
        chunk: &Chunk<'_>,
        place: usize,
        measures: &[Measure],
        watch: &mut Watch<'_, '_>,
    ) -> Result<(), Failure> {
        let rows = chunk.starts.of(place);
        let row_at = |at: usize| chunk.start + u64::from(chunk.origins[at]);
        let mut groups = Vec::with_capacity(rows.len());
        for (at, fingerprint) in rows.clone().zip(&chunk.fingerprints[rows.clone()]) {
            groups.push(match self.groups.get(fingerprint) {
                Some(group) => *group,
                None => self.start_group(*fingerprint, row_at(at))?,
            });
        }
        let count = self.first_rows.len();
        for ((state, measure), measured) in
            self.states.iter_mut().zip(measures).zip(&chunk.measures)
        {
            let taken = match measured {
                Measured::Files(files) => {
                    lengthen(&mut state.unions, count)?;
                    rows.clone().zip(&groups).try_for_each(|(at, group)| {
                        let Some(file) = files[chunk.origins[at] as usize] else { return Ok(()) };
                        let union = &mut state.unions[*group as usize];
                        let before = union.memory_bytes();
                        union.add_bytes(file).map_err(|it| Failure::from(it).in_row(row_at(at)))?;
                        // A small file may be quickly expanded to the size of the union, and freed again.
                        let after = union.memory_bytes();
                        watch.spend(file.len() + after.saturating_sub(before) + after / 64)
                    })
                }
                Measured::Values(values, own) => {
                    let places = own.as_ref().map_or(rows.clone(), |(starts, _)| starts.of(place));
                    state.waiting.extend(values, places.clone())?;
                    grow(&mut state.owners, places.len())?;
                    match own {
                        None => state.owners.extend_from_slice(&groups),
                        Some((_, at)) => (state.owners)
                            .extend(at[places].iter().map(|at| groups[*at as usize - rows.start])),
                    }
                    state.feed_large_groups(count, measure, watch)
                }
            };
            taken.map_err(|failure| failure.in_column(&measure.name))?;
        }
        Ok(())
    }

    /// For each measure, the file of each group.
    pub(super) fn finish(
        self,
        measures: &[Measure],
        watch: &mut Watch<'_, '_>,
    ) -> Result<Vec<Files>, Failure> {
        let finish = |(state, measure): (State, &Measure)| {
            let files = state.finish(self.first_rows.len(), measure, watch);
            files.map_err(|failure| failure.in_column(&measure.name))
        };
        self.states.into_iter().zip(measures).map(finish).collect()
    }
}

impl State {
    /// Takes the waiting values in the order of their groups, with the start of each group's.
    fn sorted(&mut self, groups: usize) -> Result<(Values, Vec<u32>), Failure> {
        let (mut values, mut places) = (mem::take(&mut self.waiting), mem::take(&mut self.owners));
        u32::try_from(places.len()).map_err(|_| Cause::OutOfMemory)?;
        let starts = sort_by_class(&mut places, groups)?;
        values.reorder(&places).and(lengthen(&mut self.sketches, groups))?;
        Ok((values, starts))
    }

    fn feed_large_groups(
        &mut self,
        groups: usize,
        measure: &Measure,
        watch: &mut Watch<'_, '_>,
    ) -> Result<(), Failure> {
        let enough = 2 * self.left_bytes + WAITING_BYTES.max(WAITING_BYTES_A_GROUP * groups);
        let Some(template) = measure.template.as_ref().filter(|_| self.waiting.bytes() >= enough)
        else {
            return Ok(());
        };
        let small = template.memory_bytes().max(SMALL_GROUP_BYTES);
        let (values, starts) = self.sorted(groups)?;
        for (group, ends) in starts.windows(2).enumerate().filter(|(_, it)| it[0] < it[1]) {
            let (places, sketch) = (ends[0] as usize..ends[1] as usize, &mut self.sketches[group]);
            if sketch.is_some() || values.bytes_at(places.clone()) >= small {
                *sketch = Some(fed(sketch.take(), template, measure, (&values, ends), watch)?);
            } else {
                grow(&mut self.owners, places.len())?;
                self.owners.extend(std::iter::repeat_n(group as u32, places.len()));
                self.waiting.extend(&values, places)?;
            }
        }
        self.left_bytes = self.waiting.bytes();
        Ok(())
    }

    fn finish(
        mut self,
        groups: usize,
        measure: &Measure,
        watch: &mut Watch<'_, '_>,
    ) -> Result<Files, Failure> {
        let mut files = Files::default();
        let Some(template) = &measure.template else {
            lengthen(&mut self.unions, groups)?;
            for union in self.unions {
                watch.spend(union.memory_bytes())?;
                files.push(&union.finish()?.map_or_else(Vec::new, |it| it.to_bytes()))?;
            }
            return Ok(files);
        };
        let (values, starts) = self.sorted(groups)?;
        for (sketch, ends) in self.sketches.into_iter().zip(starts.windows(2)) {
            files.push(&fed(sketch, template, measure, (&values, ends), watch)?.to_bytes())?;
        }
        Ok(files)
    }
}

/// A group's sketch, or a new one, with the values between these two ends.
fn fed(
    sketch: Option<Sketch>,
    template: &Sketch,
    measure: &Measure,
    (values, ends): (&Values, &[u32]),
    watch: &mut Watch<'_, '_>,
) -> Result<Sketch, Failure> {
    let (mut sketch, form) = (sketch.map_or_else(|| template.empty_like(), Ok)?, measure.form());
    for start in (ends[0] as usize..ends[1] as usize).step_by(STRETCH) {
        let places = start..(start + STRETCH).min(ends[1] as usize);
        watch.spend(size_of::<u64>() * places.len())?;
        values.add_to(&mut sketch, &form, places)?;
    }
    watch.spend(sketch.memory_bytes()).map(|()| sketch)
}

fn lengthen<T: Default>(all: &mut Vec<T>, len: usize) -> Result<(), Failure> {
    grow(all, len - all.len()).map(|()| all.resize_with(len, T::default))
}
