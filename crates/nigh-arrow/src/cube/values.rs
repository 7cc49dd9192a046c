//! The values of one measure that wait for their sketches.

use std::ops::Range;

use nigh::{Rows, Sketch};

use super::Form;
use crate::Failure;
use crate::workers::grow;

const LENGTH_BYTES: usize = size_of::<usize>();

/// Each is a word: a hash, the bits of a number, or the place of a text.
#[derive(Default)]
pub(super) struct Values {
    pub(super) words: Vec<u64>,
    /// Empty unless the measure has them.
    pub(super) weights: Vec<u64>,
    /// Each text comes after its length.
    texts: Vec<u8>,
}

impl Values {
    pub(super) fn bytes(&self) -> usize {
        size_of::<u64>() * (self.words.len() + self.weights.len()) + self.texts.len()
    }

    pub(super) fn push_text(&mut self, text: &[u8]) -> Result<(), Failure> {
        grow(&mut self.words, 1).and(grow(&mut self.texts, LENGTH_BYTES + text.len()))?;
        self.words.push(self.texts.len() as u64);
        self.texts.extend(text.len().to_ne_bytes());
        self.texts.extend_from_slice(text);
        Ok(())
    }

    fn text(&self, word: u64) -> &[u8] {
        let (len, rest) = self.texts[word as usize..].split_first_chunk().expect("it has a length");
        &rest[..usize::from_ne_bytes(*len)]
    }

    /// The bytes that those at these places take.
    pub(super) fn bytes_at(&self, places: Range<usize>) -> usize {
        let words = &self.words[places];
        let texts = words.iter().take_while(|_| !self.texts.is_empty());
        size_of_val(words) + texts.map(|word| self.text(*word).len()).sum::<usize>()
    }

    #[inline]
    pub(super) fn extend(&mut self, other: &Self, places: Range<usize>) -> Result<(), Failure> {
        let weights = other.weights.get(places.clone()).unwrap_or_default();
        grow(&mut self.words, places.len()).and(grow(&mut self.weights, weights.len()))?;
        self.weights.extend_from_slice(weights);
        if other.texts.is_empty() {
            self.words.extend_from_slice(&other.words[places]);
            return Ok(());
        }
        other.words[places].iter().try_for_each(|word| self.push_text(other.text(*word)))
    }

    /// Moves each value to its place.
    pub(super) fn reorder(&mut self, places: &[u32]) -> Result<(), Failure> {
        self.words = reordered(&self.words, places)?;
        self.weights = reordered(&self.weights, places)?;
        Ok(())
    }

    pub(super) fn add_to(
        &self,
        sketch: &mut Sketch,
        form: &Form,
        places: Range<usize>,
    ) -> nigh::Result<()> {
        let (words, texts): (_, Vec<_>);
        words = &self.words[places.clone()];
        let rows = match form {
            Form::Hash(hasher) => Rows::of_hashes(hasher, words),
            Form::Number => Rows::numbers(bytemuck::cast_slice(words)),
            Form::Text | Form::File => {
                texts = words.iter().map(|word| self.text(*word)).collect();
                Rows::items(&texts)
            }
        };
        let weights = self.weights.get(places).filter(|it| !it.is_empty());
        sketch.add_rows(weights.map_or(rows, |weights| rows.weights(weights)))
    }
}

pub(super) fn reordered<T: Copy + Default>(all: &[T], places: &[u32]) -> Result<Vec<T>, Failure> {
    let mut moved = Vec::new();
    grow(&mut moved, all.len())?;
    moved.resize(all.len(), T::default());
    all.iter().zip(places).for_each(|(value, place)| moved[*place as usize] = *value);
    Ok(moved)
}

/// A stable counting sort. It turns the class of each value into its place, and gives where each class
/// starts and where the last one ends.
pub(super) fn sort_by_class(classes: &mut [u32], count: usize) -> Result<Vec<u32>, Failure> {
    let mut starts = Vec::new();
    grow(&mut starts, count + 2)?;
    starts.resize(count + 2, 0);
    classes.iter().for_each(|class| starts[*class as usize + 2] += 1);
    (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    for class in classes {
        let next = &mut starts[*class as usize + 1];
        (*class, *next) = (*next, *next + 1);
    }
    starts.pop();
    Ok(starts)
}
