//! A sketch of any kind, or groups. Each Python class takes those of its methods that suit its kind.

pub(crate) mod single;

use std::io::Write;
use std::time::Duration;

use nigh::{
    Contents, Groups, HyperLogLog, Parameter, Rows, Sketch, Summary, items, require_free_memory,
};
use nigh_arrow::Batch;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyTuple};

use crate::error::{Result, wrong_type, wrong_value};
use crate::feed::{Moment, Table, Timing, answer, answers};
use crate::objects::{self, with_item};
use crate::shared::Shared;

#[pyclass(subclass, frozen, weakref, module = "nigh._native")]
pub(crate) struct Core(Shared<Contents>);

impl<T: Into<Contents>> From<T> for Core {
    fn from(contents: T) -> Self {
        Self(Shared::new(contents.into()))
    }
}

/// The trait that a sketch has lent, if it has that.
#[inline(always)]
fn lent<T>(ability: Option<T>) -> Result<T> {
    ability.map_or_else(|| wrong_type("this kind of sketch cannot do that"), Ok)
}

impl Core {
    /// Works on one sketch, and not on groups.
    #[inline(always)]
    pub(crate) fn briefly<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Sketch) -> Result<T> + Send,
    ) -> Result<T> {
        self.0.briefly(py, |it| work(lent(it.as_sketch())?))
    }

    /// The same, for work that may take long and may need memory.
    pub(crate) fn at_length<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Sketch) -> Result<T> + Send,
    ) -> Result<T> {
        self.0.detached(py, |it| {
            require_free_memory(it.working_bytes()).map(|()| work(lent(it.as_sketch())?))?
        })
    }

    pub(crate) fn of_groups<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Groups) -> nigh::Result<T> + Send,
    ) -> Result<T> {
        self.0.detached(py, |it| Ok(work(lent(it.as_groups())?)?))
    }

    fn with_other<T: Send>(
        &self,
        py: Python<'_>,
        other: &Self,
        work: impl FnOnce(&mut Contents, &Contents) -> Result<T> + Send,
    ) -> Result<T> {
        self.0.with_other(py, &other.0, |ours, theirs| match theirs {
            Some(theirs) => work(ours, theirs),
            None => work(ours, &ours.try_clone()?),
        })
    }

    fn answers<'py, T: Default + Send, const N: usize>(
        &self,
        items: &Bound<'py, PyAny>,
        ask: impl Fn(&Sketch, &Batch<'_>) -> Result<Vec<T>> + Sync,
        bytes: impl Fn(T) -> [u8; N] + Sync,
    ) -> Result<Bound<'py, PyByteArray>> {
        answers(&self.0, items, |contents, batch| ask(contents.example(), batch), bytes)
    }
}

pub(crate) fn info_of(py: Python<'_>, summary: Summary) -> Result<Bound<'_, PyDict>> {
    let info = PyDict::new(py);
    info.set_item("kind", summary.kind.name())?;
    info.set_item("layout", summary.layout.name())?;
    info.set_item("bytes", summary.bytes)?;
    info.set_item("items", summary.items)?;
    info.set_item("fill", summary.fill)?;
    info.set_item("error", summary.error)?;
    for (name, value) in summary.parameters {
        let name = name.replace('-', "_");
        match value {
            Parameter::Integer(value) => info.set_item(name, value),
            Parameter::Real(value) => info.set_item(name, value),
            other => info.set_item(name, other.to_string()),
        }?;
    }
    Ok(info)
}

/// A value, and then a word that is 1 if there is none.
pub(crate) fn pair_of(value: Option<u64>) -> [u8; 16] {
    value.map_or(1 << 64, u128::from).to_le_bytes()
}

fn blank() -> Contents {
    Sketch::from(HyperLogLog::default()).into()
}

fn time_to_read(sketch: &Sketch, (time, is_clock): Moment) -> u64 {
    if is_clock { sketch.default_time(time) } else { time }
}

fn span(last: Option<u64>) -> Option<Duration> {
    last.map(Duration::from_millis)
}

#[pymethods]
impl Core {
    /// A subclass's `__init__` puts its own sketch in place of this one.
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        blank().into()
    }

    /// Takes the sketch of `other`, which is of no further use.
    fn _adopt(&self, py: Python<'_>, other: &Self) {
        let theirs = other.0.briefly(py, |it| std::mem::replace(it, blank()));
        self.0.briefly(py, |ours| *ours = theirs);
    }

    fn _copy(&self, py: Python<'_>) -> Result<Self> {
        Ok(self.0.detached(py, |it| it.try_clone())?.into())
    }

    fn _empty_like(&self, py: Python<'_>) -> Result<Self> {
        self.at_length(py, |sketch| Ok(sketch.empty_like()?.into()))
    }

    fn _to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let file = self.0.detached(py, |it| it.try_to_bytes())?;
        Ok(PyBytes::new_with(py, file.len(), |mut bytes| Ok(bytes.write_all(&file)?))?)
    }

    fn _to_uncompressed_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let file = self.at_length(py, |sketch| {
            let mut file = Vec::new();
            require_free_memory(3 * sketch.memory_bytes())?;
            sketch.write_uncompressed_to(&mut file).map_err(PyErr::from)?;
            Ok(file)
        })?;
        Ok(PyBytes::new_with(py, file.len(), |mut bytes| Ok(bytes.write_all(&file)?))?)
    }

    fn _equals(&self, py: Python<'_>, other: &Self) -> bool {
        self.0.with_other(py, &other.0, |ours, theirs| theirs.is_none_or(|theirs| ours == theirs))
    }

    fn _combine(&self, py: Python<'_>, other: &Self, operator: char, now: u64) -> Result<()> {
        let combine = match operator {
            '+' => Sketch::merge,
            '|' => Sketch::unite,
            '&' => Sketch::intersect,
            _ => Sketch::subtract,
        };
        self.with_other(py, other, |ours, theirs| Ok(ours.merge_by_clock(theirs, now, combine)?))
    }

    fn _type(&self, py: Python<'_>) -> (&'static str, &'static str, usize) {
        self.0.briefly(py, |it| {
            let (sketch, groups) = (it.example(), it.as_groups().map(|_| "groups"));
            (groups.unwrap_or(sketch.kind().name()), sketch.layout().name(), sketch.memory_bytes())
        })
    }

    /// The names of the groups' columns, their number, and whether they have a window.
    fn _shape(&self, py: Python<'_>) -> Result<(Vec<String>, usize, bool)> {
        self.0.briefly(py, |all| {
            lent(all.as_groups())
                .map(|it| (it.columns().into(), it.len(), it.template().window().is_some()))
        })
    }

    /// The cells of each key. A tuple under one name comes back as a tuple only if it had a null.
    fn _keys(&self, py: Python<'_>) -> Result<Vec<Vec<Option<Vec<u8>>>>> {
        self.0.detached(py, |all| {
            require_free_memory(all.working_bytes())?;
            let groups = lent(all.as_groups())?;
            let cells = |(key, _): (&[u8], _)| {
                let has_null = || key.split(|byte| *byte == b'\t').any(|it| it == items::NULL);
                let is_joined = groups.columns().len() > 1 || has_null();
                let cells = if is_joined { items::split(key) } else { vec![key.into()] };
                cells.into_iter().map(|cell| (cell != items::NULL).then_some(cell)).collect()
            };
            Ok(groups.iter().map(cells).collect())
        })
    }

    fn _group(&self, py: Python<'_>, key: &Bound<'_, PyAny>) -> Result<Option<Self>> {
        let key = objects::key(key)?;
        let copy = self.0.detached(py, |it| it.as_groups()?.get(&key).map(Sketch::try_clone));
        Ok(copy.transpose()?.map(Self::from))
    }

    /// Tells whether the item was new, if the caller `asks`.
    #[pyo3(signature = (value, weight, timing=None, asks=false))]
    fn _add_row(
        &self,
        value: &Bound<'_, PyAny>,
        weight: &Bound<'_, PyAny>,
        timing: Option<Timing<'_>>,
        asks: bool,
    ) -> Result<bool> {
        let (py, timing, mut news) = (value.py(), timing.unwrap_or_default(), Vec::new());
        let Some(weight) = objects::whole(weight)? else { return Ok(false) };
        let (weights, mut feed, stamp) = ([weight], timing.feed(), timing.stamp());
        let mut add = |rows: Rows<'_>| {
            let rows = if weight == 1 { rows } else { rows.weights(&weights) };
            self.0.briefly(py, |it| {
                let rows = stamp(rows);
                if asks { feed.add_each(it, rows, &mut news) } else { feed.add(it, rows) }
            })
        };
        let added = match self.0.briefly(py, |it| it.example().takes_numbers()) {
            true => objects::number(value, timing.unit()?)?.map(|it| add(Rows::numbers(&[it]))),
            false => with_item(value, |it| add(Rows::items(&[it])))?,
        };
        Ok(added.transpose().map(|_| news == [true])?)
    }

    #[pyo3(signature = (values, weights=None, timing=None, keys=Vec::new()))]
    fn _update<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
        timing: Option<Timing<'py>>,
        keys: Vec<Bound<'py, PyAny>>,
    ) -> Result<()> {
        let (are_numbers, hasher) = (self.0)
            .briefly(values.py(), |it| (it.example().takes_numbers(), it.example().item_hasher()));
        let timing = timing.unwrap_or_default();
        let (mut feed, stamp) = (timing.feed(), timing.stamp());
        let table = Table { values, are_numbers, weights, timing: Some(&timing), keys: &keys };
        let added = table.read(|py, run, _| {
            run.feed(hasher, |rows, _| Ok(self.0.with(py, |it| feed.add(it, stamp(rows)))?))
        });
        added.map(drop)
    }

    fn _add_many<'py>(
        &self,
        items: &Bound<'py, PyAny>,
        timing: Option<Timing<'py>>,
        news: &Bound<'py, PyByteArray>,
    ) -> Result<()> {
        let timing = timing.unwrap_or_default();
        let (mut feed, stamp) = (timing.feed(), timing.stamp());
        let hasher = self.0.briefly(items.py(), |it| it.example().item_hasher());
        Table { timing: Some(&timing), ..Table::of_items(items) }.read_into(news, |py, run, all| {
            run.feed(hasher, |rows, skipped| {
                let (skipped, mut news) = (skipped?, Vec::new());
                let added = self.0.with(py, |sketch| feed.add_each(sketch, stamp(rows), &mut news));
                answer(skipped, news, |is_new| [is_new.into()], all);
                Ok(added?)
            })
        })
    }

    fn _remove(&self, py: Python<'_>, item: &Bound<'_, PyAny>) -> Result<bool> {
        let remove =
            |item: &[u8]| self.briefly(py, |it| Ok(lent(it.as_remove())?.remove_item(item)));
        with_item(item, remove)?.unwrap_or(Ok(false))
    }

    fn _rewind(&self, py: Python<'_>, time: u64) -> Result<()> {
        Ok(self.0.detached(py, |sketch| sketch.rewind(time))?)
    }

    fn _advance(&self, py: Python<'_>, time: u64) -> Result<()> {
        Ok(self.0.detached(py, |sketch| sketch.advance(time))?)
    }

    #[pyo3(signature = (items, time=(0, true), last=None))]
    fn _contains_many<'py>(
        &self,
        items: &Bound<'py, PyAny>,
        time: Moment,
        last: Option<u64>,
    ) -> Result<Bound<'py, PyByteArray>> {
        self.answers(
            items,
            |it, batch| {
                let (time, last) = (time_to_read(it, time), span(last));
                Ok(match batch.integers() {
                    Some(integers) => it.contains_integers_at(integers, time, last),
                    None => it.contains_at(batch.items(), time, last),
                }?)
            },
            |it| [it.into()],
        )
    }

    #[pyo3(signature = (items, time=(0, true), last=None))]
    fn _count_many<'py>(
        &self,
        items: &Bound<'py, PyAny>,
        time: Moment,
        last: Option<u64>,
    ) -> Result<Bound<'py, PyByteArray>> {
        self.answers(
            items,
            |it, batch| {
                let (time, last) = (time_to_read(it, time), span(last));
                Ok(match batch.integers() {
                    Some(integers) => it.count_integers_at(integers, time, last),
                    None => it.count_at(batch.items(), time, last),
                }?)
            },
            u64::to_ne_bytes,
        )
    }

    fn _get_many<'py>(&self, items: &Bound<'py, PyAny>) -> Result<Bound<'py, PyByteArray>> {
        let get = |sketch: &Sketch, batch: &Batch<'_>| {
            let map = lent(sketch.as_lookup())?;
            Ok(batch
                .integers()
                .map_or_else(|| map.get_items(batch.items()), |it| map.get_integers(it)))
        };
        self.answers(items, get, pair_of)
    }

    fn _merged(&self, py: Python<'_>, time: Moment, last: Option<u64>) -> Result<Self> {
        self.at_length(py, |sketch| {
            lent(sketch.answers_at(time_to_read(sketch, time), span(last))?).map(Self::from)
        })
    }

    fn _info<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        info_of(py, self.at_length(py, |sketch| Ok(sketch.summary()))?)
    }

    /// That of the items which it shares with the others, if there are any.
    fn _cardinality(&self, py: Python<'_>, others: Vec<Py<Self>>) -> Result<(u64, u64, u64)> {
        let others = others
            .iter()
            .map(|other| other.get().at_length(py, |it| Ok(it.try_clone()?)))
            .collect::<Result<Vec<_>>>()?;
        let count = self.briefly(py, |sketch| match others.is_empty() {
            true => lent(sketch.as_distinct_count()).map(|it| it.cardinality()),
            false => Ok(sketch.intersection_size(&Vec::from_iter(&others))?),
        })?;
        Ok((count.estimate, count.low, count.high))
    }

    fn _jaccard(&self, py: Python<'_>, other: &Self) -> Result<(f64, f64, f64)> {
        self.with_other(py, other, |ours, theirs| {
            let (Sketch::Theta(ours), Sketch::Theta(theirs)) = (ours.example(), theirs.example())
            else {
                return wrong_type("both must be Theta sketches");
            };
            Ok(ours.try_jaccard(theirs)?).map(|it| (it.estimate, it.low, it.high))
        })
    }

    fn _to_datasketches(&self, py: Python<'_>) -> Result<Vec<u8>> {
        self.at_length(py, |it| Ok(it.to_datasketches()?))
    }

    /// Each item with its count, and its bounds where the layout has them.
    #[allow(clippy::type_complexity)]
    fn _top(&self, py: Python<'_>) -> Result<Vec<(Vec<u8>, u64, Option<(u64, u64)>)>> {
        self.at_length(py, |sketch| {
            let ranked = lent(sketch.as_ranked_items())?.ranked();
            Ok(ranked.iter().map(|it| (it.item.into(), it.count, it.bounds)).collect())
        })
    }

    /// Quantiles, or with `inverse` the shares of the values below those given.
    fn _quantiles(
        &self,
        py: Python<'_>,
        arguments: Vec<f64>,
        inverse: bool,
    ) -> Result<Vec<Option<f64>>> {
        let is_wrong = |it: &&f64| it.is_nan() || !(inverse || (0.0..=1.0).contains(*it));
        if let Some(wrong) = arguments.iter().find(is_wrong) {
            return wrong_value(format!(
                "{wrong} is no {}",
                if inverse { "value" } else { "quantile from 0 to 1" }
            ));
        }
        self.0.detached(py, |it| {
            let values = lent(it.example().as_quantiles())?;
            Ok(arguments
                .iter()
                .map(|it| if inverse { values.cdf(*it) } else { values.quantile(*it) })
                .collect())
        })
    }

    fn _trimmed_mean(&self, py: Python<'_>, low: f64, high: f64) -> Result<Option<f64>> {
        if !(0.0 <= low && low < high && high <= 1.0) {
            return wrong_value("the quantiles must be from 0 to 1, and the lower one first");
        }
        self.0.detached(py, |it| Ok(lent(it.example().as_quantiles())?.trimmed_mean(low, high)))
    }
}
