//! Which columns a command wants, and what for.

use std::sync::OnceLock;

use anyhow::{Result, ensure};

use crate::options::Input;
use crate::time::Period;

pub(super) const MAX_PROFILED: usize = nigh::Profile::MAX_COLUMNS;
const MAX_KEY_COLUMNS: usize = 64;
const BUCKET_PREFIX: &str = "time/";

/// What a command wants of each row.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    /// The item is a number.
    pub(crate) numeric: bool,
    pub(crate) grouping: Option<&'a Grouping>,
    /// A column of whole numbers: weights, or a map's values.
    pub(crate) amount: Option<&'a str>,
    /// The rows stay in their order, each with its time and its group.
    pub(crate) timed: bool,
    /// The command prints as it reads, so it gets the rows without delay.
    pub(crate) streaming: bool,
    /// It prints rows of the input, and so gets their text, also of those that have no item.
    pub(crate) filters: bool,
    /// Its sketch is read from a file, or written to one.
    pub(crate) is_kept: bool,
    /// Neither the order of the items nor their repeats change its answer.
    pub(crate) is_set: bool,
    /// It only adds its rows to sketches, so a column of integers need not be written out.
    pub(crate) takes_integers: bool,
    /// Its sketch refuses an item that is no integer, so such a row is invalid.
    pub(crate) needs_integers: bool,
    /// It wants the cells of every column, or of those that are named, and no items.
    pub(crate) profiles: bool,
}

/// The flags `--by` and `--bucket`, of which there is at least one.
pub(crate) struct Grouping {
    by: Vec<String>,
    pub(crate) bucket: Option<Period>,
    names: OnceLock<Vec<String>>,
}

impl Grouping {
    pub(crate) fn new(by: &[String], bucket: Option<Period>) -> Option<Self> {
        (!by.is_empty() || bucket.is_some()).then(|| Self {
            by: by.into(),
            bucket,
            names: OnceLock::new(),
        })
    }

    /// A comma separates two names, unless the first file has a column with it in its name.
    pub(crate) fn names(&self, has_column: &dyn Fn(&str) -> bool) -> &[String] {
        let names = |by: &String| match by.contains(',') && !has_column(by) {
            true => by.split(',').map(|name| name.trim().to_owned()).collect(),
            false => vec![by.clone()],
        };
        self.names.get_or_init(|| self.by.iter().flat_map(names).collect())
    }

    /// The length of the buckets of groups with these [`columns`](Self::columns), if they have any.
    pub(crate) fn period_of(columns: &[String]) -> Option<Period> {
        Period::named(columns.first()?.strip_prefix(BUCKET_PREFIX)?).ok()
    }

    /// A name for each cell of a group's key.
    pub(crate) fn columns(&self) -> Vec<String> {
        let bucket = self.bucket.map(|period| format!("{BUCKET_PREFIX}{period}"));
        bucket.into_iter().chain(self.names(&|_| false).iter().cloned()).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// An item or a group, or a part of one.
    Key,
    Number,
    /// A weight, or a map's value.
    Amount,
    /// A cell whose text is wanted, whatever its type.
    Text,
    Time,
}

pub(crate) struct Wanted {
    /// `None` for the whole line.
    pub(super) name: Option<String>,
    pub(super) role: Role,
    /// The value in the file's path, which stands in where the file has none.
    pub(crate) partition: Option<Vec<u8>>,
}

/// The columns of the item, of the group, of the amount and of the time, in that order.
pub(crate) struct Selection {
    pub(crate) columns: Vec<Wanted>,
    pub(crate) item_width: usize,
    pub(crate) group_width: usize,
    /// Every column is wanted, and `columns` is empty.
    pub(crate) is_everything: bool,
}

impl Selection {
    pub(crate) fn new(
        input: &Input,
        request: Request<'_>,
        partitions: &[(String, Vec<u8>)],
        has_column: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut items = Vec::from_iter(input.item_columns().into_iter().map(Some));
        let is_everything = request.profiles && items.is_empty();
        items.extend((items.is_empty() && !is_everything).then_some(None));
        let groups = request.grouping.map_or(&[][..], |grouping| grouping.names(has_column));
        let (item_width, group_width) = (items.len(), groups.len());
        ensure!(
            item_width == 1 || !request.numeric,
            "numbers come from one column: give -c or -f once"
        );
        ensure!(
            request.profiles || item_width.max(group_width) <= MAX_KEY_COLUMNS,
            "a key may have at most {MAX_KEY_COLUMNS} columns"
        );
        let item_role = match request {
            Request { profiles: true, .. } | Request { numeric: true, streaming: true, .. } => {
                Role::Text
            }
            Request { numeric: true, .. } => Role::Number,
            _ => Role::Key,
        };
        let named = |name: &str, role| (Some(name.to_owned()), role);
        let columns = (items.into_iter().map(|name| (name, item_role)))
            .chain(groups.iter().map(|name| named(name, Role::Key)))
            .chain(request.amount.map(|name| named(name, Role::Amount)))
            .chain(input.time.as_deref().map(|name| named(name, Role::Time)));
        let wanted = |(name, role): (Option<String>, Role)| {
            let is_it = |(known, _): &&(String, _)| {
                name.as_ref()
                    .is_some_and(|name| loosely(name.as_bytes()) == loosely(known.as_bytes()))
            };
            Wanted {
                partition: partitions.iter().rfind(is_it).map(|(_, value)| value.clone()),
                name,
                role,
            }
        };
        Ok(Self { columns: columns.map(wanted).collect(), item_width, group_width, is_everything })
    }

    /// Whether the column at this place is one of the group's.
    #[inline(always)]
    pub(crate) fn is_of_group(&self, place: usize) -> bool {
        place.wrapping_sub(self.item_width) < self.group_width
    }

    /// A partition stands in only for a column that the file lacks, and not for the nulls of one that it has.
    pub(super) fn prefer_own(&mut self, places: &[Option<usize>]) {
        let own = self.columns.iter_mut().zip(places).filter(|(_, place)| place.is_some());
        own.for_each(|(wanted, _)| wanted.partition = None);
    }

    /// Whether the item is a whole line.
    pub(super) fn is_of_lines(&self) -> bool {
        self.columns.first().is_some_and(|item| item.name.is_none())
    }

    pub(crate) fn names(&self) -> Vec<Vec<u8>> {
        self.columns.iter().filter_map(|it| Some(it.name.as_deref()?.into())).collect()
    }

    /// The positions that columns are asked for by.
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        self.required().filter_map(|name| Reference::of(name).position)
    }

    /// The names that the file itself must have.
    pub(crate) fn required(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().filter(|it| it.partition.is_none()).filter_map(|it| it.name.as_deref())
    }

    /// The place of each wanted column among `names`, or `None` where its partition stands in.
    pub(super) fn places(&self, names: &[impl AsRef<[u8]>]) -> Result<Vec<Option<usize>>, String> {
        if self.is_everything {
            return every_place(names.len());
        }
        let place = |wanted: &Wanted| match place_of(wanted.name.as_deref().unwrap_or(""), names) {
            Err(_) if wanted.partition.is_some() => Ok(None),
            place => place.map(Some),
        };
        self.columns.iter().map(place).collect()
    }
}

pub(super) fn every_place(width: usize) -> Result<Vec<Option<usize>>, String> {
    require_few_columns(width).map(|()| (0..width).map(Some).collect())
}

pub(crate) fn require_few_columns(count: usize) -> Result<(), String> {
    let refusal = || {
        format!("there are more than {MAX_PROFILED} columns, which is the limit: pick some with -c")
    };
    (count <= MAX_PROFILED).then_some(()).ok_or_else(refusal)
}

/// A name without what people vary: letter case, spacing, and `_` or `-` for a space.
pub(crate) fn loosely(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name).to_lowercase();
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{FEFF}'));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// How a column is asked for.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    pub(super) name: Option<&'a str>,
    /// Counted from 0.
    pub(super) position: Option<usize>,
}

impl<'a> Reference<'a> {
    /// A bare number may be either, and `name:2` and `position:2` settle that.
    pub(super) fn of(text: &'a str) -> Self {
        let position = |text: &str| text.parse::<usize>().ok()?.checked_sub(1);
        let after = |prefix| text.strip_prefix(prefix).filter(|rest| position(rest).is_some());
        match (after("name:"), after("position:")) {
            (Some(name), _) => Self { name: Some(name), position: None },
            (_, Some(number)) => Self { name: None, position: position(number) },
            _ => Self { name: Some(text), position: position(text) },
        }
    }

    /// The names that spell it exactly, or failing that loosely.
    pub(super) fn matches(self, names: &[impl AsRef<[u8]>]) -> Vec<usize> {
        let Some(name) = self.name else { return Vec::new() };
        let find = |same: &dyn Fn(&[u8]) -> bool| {
            Vec::from_iter((0..names.len()).filter(|at| same(names[*at].as_ref())))
        };
        let (exact, wanted) = (find(&|cell| cell == name.as_bytes()), loosely(name.as_bytes()));
        let is_settled = !exact.is_empty() || self.position.is_some();
        if is_settled { exact } else { find(&|cell| loosely(cell) == wanted) }
    }
}

pub(super) fn place_of(text: &str, names: &[impl AsRef<[u8]>]) -> Result<usize, String> {
    let reference = Reference::of(text);
    match (&reference.matches(names)[..], reference.position.filter(|at| *at < names.len())) {
        (&[named, ..], Some(at)) if named != at => Err(format!(
            "{text} is both the name of column {} and the position of another: write name:{text} or position:{text}",
            named + 1
        )),
        (_, Some(at)) | (&[at], None) => Ok(at),
        ([one, other, ..], None) => Err(format!(
            "columns {} and {} are both {text:?}: pick one by its number",
            one + 1,
            other + 1
        )),
        ([], None) => Err(format!(
            "there is no column {text:?}: the columns are {}",
            crate::message::listed(names)
        )),
    }
}
