//! The values of one group, on their way into its sketch.
//!
//! Most groups are tiny, and DuckDB makes several states for each. So values wait as words until they
//! would outweigh a full sketch. A word is a hash or a number. An item that cannot be hashed beforehand
//! is a word for its length, and then its bytes.

use nigh::{ItemHasher, Rows, Sketch, Spec};
use smallvec::SmallVec;

use crate::Result;
use crate::api::Value;
use crate::values::Values;

/// A group that has a sketch still gathers so many words, since a batch is added much faster.
const BATCH_WORDS: usize = 256;

/// What the groups of one aggregate have in common.
pub(crate) struct Plan {
    pub(crate) spec: Spec,
    pub(crate) empty: Sketch,
    hasher: Option<ItemHasher>,
    /// The size of a full sketch.
    full_words: usize,
}

impl Plan {
    pub(crate) fn new(spec: Spec) -> Result<Self> {
        // Only the native layout has a size beforehand, and `build` tells of any other fault.
        let bytes = spec.bytes().unwrap_or(0);
        if bytes > Value::MOST_BYTES {
            return Err(
                format!("the sketch would take {bytes} bytes, and a BLOB holds 4 GiB").into()
            );
        }
        let (empty, full_words) = (spec.build()?, BATCH_WORDS.max(bytes as usize / 8));
        Ok(Self { spec, hasher: empty.item_hasher(), empty, full_words })
    }

    /// Gives `take` the place of each value, and its words.
    #[inline]
    pub(crate) fn encode(
        &self,
        values: Values<'_>,
        mut take: impl FnMut(usize, &[u64]) -> Result,
    ) -> Result {
        match (values, self.hasher) {
            (Values::Numbers(numbers), _) => {
                numbers.iter().enumerate().try_for_each(|(place, it)| take(place, &[it.to_bits()]))
            }
            (_, Some(hasher)) => {
                let hashed = values.rows().hash(hasher);
                hashed.hashes()?.iter().enumerate().try_for_each(|(place, it)| take(place, &[*it]))
            }
            (Values::Items(items), None) => encode_items(items, &mut take),
            (Values::Integers(all), None) => all.with_texts(|items| encode_items(items, &mut take)),
        }
    }

    fn add_words(&self, sketch: &mut Sketch, words: &[u64]) -> Result {
        Ok(match &self.hasher {
            _ if words.is_empty() => Ok(()),
            Some(hasher) => sketch.add_rows(Rows::of_hashes(hasher, words)),
            None if sketch.takes_numbers() => {
                sketch.add_rows(Rows::numbers(bytemuck::cast_slice(words)))
            }
            None => sketch.add_rows(Rows::items(&decode_items(words))),
        }?)
    }
}

fn encode_items(items: &[&[u8]], take: &mut dyn FnMut(usize, &[u64]) -> Result) -> Result {
    let mut words = Vec::new();
    items.iter().enumerate().try_for_each(|(place, item)| {
        words.clear();
        words.resize(1 + item.len().div_ceil(8), 0);
        words[0] = item.len() as u64;
        bytemuck::cast_slice_mut(&mut words[1..])[..item.len()].copy_from_slice(item);
        take(place, &words)
    })
}

fn decode_items(mut words: &[u64]) -> Vec<&[u8]> {
    let mut items = Vec::new();
    while let Some((len, rest)) = words.split_first() {
        items.push(&bytemuck::cast_slice(rest)[..*len as usize]);
        words = &rest[len.div_ceil(8) as usize..];
    }
    items
}

#[derive(Default)]
pub(crate) struct Group {
    /// These come after all that the sketch has.
    waiting: SmallVec<[u64; 3]>,
    sketch: Option<Sketch>,
}

impl Group {
    #[inline]
    fn room(&self, plan: &Plan) -> usize {
        let most = if self.sketch.is_some() { BATCH_WORDS } else { plan.full_words };
        most.saturating_sub(self.waiting.len())
    }

    #[inline(always)]
    pub(crate) fn add_words(&mut self, plan: &Plan, words: &[u64]) -> Result {
        if words.len() > self.room(plan) {
            return self.add_past_room(plan, words);
        }
        let needed = self.waiting.len() + words.len();
        if needed > self.waiting.capacity() {
            // To move a short list costs more than the room that it leaves unused.
            let growth = if needed < BATCH_WORDS / 4 { 4 } else { 2 };
            self.waiting.grow(needed.max(growth * self.waiting.len()));
        }
        match words {
            [word] => self.waiting.push(*word),
            _ => self.waiting.extend_from_slice(words),
        }
        Ok(())
    }

    #[cold]
    fn add_past_room(&mut self, plan: &Plan, words: &[u64]) -> Result {
        plan.add_words(self.flushed(plan)?, words)
    }

    pub(crate) fn add_values(&mut self, plan: &Plan, values: Values<'_>) -> Result {
        let rows = values.rows();
        match rows.len() > self.room(plan) {
            true => Ok(self.flushed(plan)?.add_rows(rows)?),
            false => plan.encode(values, |_, words| self.add_words(plan, words)),
        }
    }

    #[inline]
    pub(crate) fn absorb(&mut self, plan: &Plan, other: &Self) -> Result {
        if let Some(theirs) = &other.sketch {
            self.flushed(plan)?.merge(theirs)?;
        }
        self.add_words(plan, &other.waiting)
    }

    /// Its sketch, with all of its values.
    fn flushed(&mut self, plan: &Plan) -> Result<&mut Sketch> {
        let sketch = match &mut self.sketch {
            Some(sketch) => sketch,
            none => none.insert(plan.empty.empty_like()?),
        };
        plan.add_words(sketch, &self.waiting)?;
        self.waiting.clear();
        if self.waiting.capacity() > 2 * BATCH_WORDS {
            self.waiting.shrink_to_fit();
        }
        Ok(sketch)
    }

    pub(crate) fn to_bytes(&self, plan: &Plan) -> Result<Vec<u8>> {
        let mut sketch = match &self.sketch {
            Some(sketch) if self.waiting.is_empty() => return Ok(sketch.to_bytes()),
            Some(sketch) => sketch.try_clone()?,
            None => plan.empty.empty_like()?,
        };
        plan.add_words(&mut sketch, &self.waiting)?;
        Ok(sketch.to_bytes())
    }
}
