//! One way to fill and question a sketch of any type, in each of the forms that its calls take.

use nigh::{Kind, Result, Sketch, hash};

use super::slices;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Single,
    Many,
    /// Types that take no hashes take `Single` for this, and `Many` for the next.
    Hash,
    Hashes,
    /// A t-digest takes `Many` for this.
    Iter,
    /// Through the traits, which is all that a type needs that is not named here. `Many` stands in
    /// where it has none.
    Traits,
}

pub(super) const FORMS: [Form; 6] =
    [Form::Single, Form::Many, Form::Hash, Form::Hashes, Form::Iter, Form::Traits];

/// What an item is to a t-digest.
fn value_of(item: &String) -> f64 {
    (hash(item, 1) >> 44) as f64 / 8.0 - 1000.0
}

fn hashes_of(items: &[String], seed: u64) -> Vec<u64> {
    items.iter().map(|item| hash(item, seed)).collect()
}

/// Lets one call serve types that can refuse an insert and types that cannot.
trait Outcome: Sized {
    fn outcome(self) -> Result<()> {
        Ok(())
    }
}

impl Outcome for () {}
impl Outcome for bool {}
impl Outcome for u64 {}

impl<T> Outcome for Result<T> {
    fn outcome(self) -> Result<()> {
        self.map(drop)
    }
}

/// A Bloomier filter takes nothing.
pub(super) fn insert(sketch: &mut Sketch, items: &[String], form: Form) -> Result<()> {
    macro_rules! plain {
        ($sketch:ident) => {
            match form {
                Form::Iter => $sketch.insert_iter(items.iter().cloned()).outcome(),
                _ => plain!($sketch, items),
            }
        };
        ($sketch:ident, $items:expr) => {
            match form {
                Form::Single | Form::Hash => {
                    $items.to_vec().into_iter().try_for_each(|item| $sketch.insert(item).outcome())
                }
                _ => $sketch.insert_many(&$items).outcome(),
            }
        };
    }
    macro_rules! hashed {
        ($sketch:ident) => {
            match (form, hashes_of(items, $sketch.seed())) {
                (Form::Hash, hashes) => {
                    hashes.into_iter().try_for_each(|hash| $sketch.insert_hash(hash).outcome())
                }
                (Form::Hashes, hashes) => $sketch.insert_hashes(&hashes).outcome(),
                _ => plain!($sketch),
            }
        };
    }
    if let Some(sketch) = sketch.as_insert().filter(|_| form == Form::Traits) {
        return sketch.insert_items(&slices(items));
    }
    let values = || Vec::from_iter(items.iter().map(value_of));
    match sketch {
        Sketch::Bloom(sketch) => hashed!(sketch),
        Sketch::ScalableBloom(sketch) => hashed!(sketch),
        Sketch::CountingBloom(sketch) => hashed!(sketch),
        Sketch::Bloomier(_) => Ok(()),
        Sketch::Cuckoo(sketch) => hashed!(sketch),
        Sketch::HyperLogLog(sketch) => hashed!(sketch),
        Sketch::CountMin(sketch) => hashed!(sketch),
        Sketch::TopK(sketch) => plain!(sketch),
        Sketch::Theta(sketch) => plain!(sketch),
        Sketch::DataSketchesHyperLogLog(sketch) => plain!(sketch),
        Sketch::TDigest(sketch) => plain!(sketch, values()),
        Sketch::RedisBloom(sketch) => plain!(sketch),
        Sketch::RedisCuckoo(sketch) => plain!(sketch),
        Sketch::RedisHyperLogLog(sketch) => plain!(sketch),
        Sketch::RedisCountMin(sketch) => plain!(sketch),
        Sketch::RedisTopK(sketch) => plain!(sketch),
        Sketch::RedisTDigest(sketch) => plain!(sketch, values()),
        other => other.as_insert().expect("it takes items").insert_items(&slices(items)),
    }
}

fn numbers(found: Vec<bool>) -> Vec<u64> {
    found.into_iter().map(u64::from).collect()
}

/// Everything that the sketch says about `items`, as numbers.
pub(super) fn answers(sketch: &Sketch, items: &[String], form: Form) -> Vec<u64> {
    macro_rules! ask {
        ($sketch:ident, $single:ident, $many:ident, $iter:ident) => {
            match form {
                Form::Single | Form::Hash => {
                    items.iter().map(|item| $sketch.$single(item)).collect()
                }
                Form::Many | Form::Hashes | Form::Traits => $sketch.$many(items),
                Form::Iter => $sketch.$iter(items.iter().filter(|_| true)),
            }
        };
        ($sketch:ident, $single:ident, $many:ident, $iter:ident, $hash:ident, $hashes:ident) => {
            match (form, hashes_of(items, $sketch.seed())) {
                (Form::Hash, hashes) => {
                    hashes.into_iter().map(|hash| $sketch.$hash(hash)).collect()
                }
                (Form::Hashes, hashes) => $sketch.$hashes(&hashes),
                _ => ask!($sketch, $single, $many, $iter),
            }
        };
    }
    macro_rules! found {
        ($sketch:ident) => {
            numbers(ask!($sketch, contains, contains_many, contains_iter))
        };
        (hashed $sketch:ident) => {
            numbers(ask!(
                $sketch,
                contains,
                contains_many,
                contains_iter,
                contains_hash,
                contains_hashes
            ))
        };
    }
    macro_rules! counts {
        ($sketch:ident) => {
            ask!($sketch, count, count_many, count_iter)
        };
        (hashed $sketch:ident) => {
            ask!($sketch, count, count_many, count_iter, count_hash, count_hashes)
        };
    }
    let quantiles = |quantile: &dyn Fn(f64) -> Option<f64>| {
        [0.0, 0.01, 0.5, 0.9, 1.0].into_iter().filter_map(quantile).map(f64::to_bits).collect()
    };
    let by_traits = || {
        let items = &slices(items);
        let found = sketch.as_membership().map(|filter| numbers(filter.contains_items(items)));
        let counts = sketch.as_frequency().map(|sketch| sketch.count_items(items));
        found.into_iter().chain(counts).flatten().collect::<Vec<_>>()
    };
    match sketch {
        _ if form == Form::Traits
            && !matches!(sketch.kind(), Kind::Bloomier | Kind::TopK | Kind::RecentFilter)
            && !by_traits().is_empty() =>
        {
            by_traits()
        }
        Sketch::Bloom(sketch) => found!(hashed sketch),
        Sketch::ScalableBloom(sketch) => found!(hashed sketch),
        Sketch::CountingBloom(sketch) => [found!(hashed sketch), counts!(hashed sketch)].concat(),
        Sketch::Bloomier(sketch) => {
            let values = ask!(sketch, get, get_many, get_iter, get_hash, get_hashes);
            found!(hashed sketch).into_iter().chain(values.into_iter().flatten()).collect()
        }
        Sketch::Cuckoo(sketch) => [found!(hashed sketch), counts!(hashed sketch)].concat(),
        Sketch::HyperLogLog(sketch) => vec![sketch.estimate()],
        Sketch::CountMin(sketch) => counts!(hashed sketch),
        Sketch::TopK(sketch) => [found!(sketch), counts!(sketch)].concat(),
        Sketch::TDigest(sketch) => quantiles(&|q| sketch.quantile(q)),
        Sketch::RedisBloom(sketch) => found!(sketch),
        Sketch::RedisCuckoo(sketch) => [found!(sketch), counts!(sketch)].concat(),
        Sketch::RedisHyperLogLog(sketch) => vec![sketch.estimate()],
        Sketch::RedisCountMin(sketch) => counts!(sketch),
        Sketch::RedisTopK(sketch) => [found!(sketch), counts!(sketch)].concat(),
        Sketch::RedisTDigest(sketch) => quantiles(&|q| sketch.quantile(q)),
        other => by_traits().into_iter().chain(other.summary().items).collect(),
    }
}

/// Clears the sketch, and tells whether it then calls itself empty.
pub(super) fn clear(sketch: &mut Sketch) -> Option<bool> {
    macro_rules! each {
        ($($variant:ident)+) => {
            match sketch {
                $(Sketch::$variant(sketch) => {
                    sketch.clear();
                    Some(sketch.is_empty())
                })+
                _ => None,
            }
        };
    }
    each!(
        Bloom ScalableBloom CountingBloom Cuckoo HyperLogLog CountMin TopK TDigest Theta Windowed
        RecentFilter DataSketchesHyperLogLog
        RedisBloom RedisCuckoo RedisHyperLogLog RedisCountMin RedisTopK RedisTDigest
    )
}
