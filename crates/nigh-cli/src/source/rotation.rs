//! The files of a rotated log, whose names do not sort by their age.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use crate::options::{COMPRESSED, Input};

/// What logrotate, the kubelet and Python's handlers append: a number, or a date and perhaps a time.
static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\.(\d{1,3})|[.-](20\d\d-?\d\d-?\d\d[\d_T-]*))$").expect("it is a pattern")
});

#[derive(Clone, Copy)]
pub(super) enum FileOrder {
    AsNamed,
    /// Numbered files that do not seem to be a log's may be parts that count up, and so stay as named.
    LogsOldestFirst,
    AllOldestFirst,
}

/// From the oldest to the newest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    Numbered(Reverse<u16>),
    Dated(String),
    Current,
}

impl FileOrder {
    pub(super) fn of(input: &Input) -> Self {
        match (&input.time, input.year) {
            (None, _) => Self::AsNamed,
            (_, None) => Self::LogsOldestFirst,
            // Only logs have times without a year.
            (_, Some(_)) => Self::AllOldestFirst,
        }
    }

    /// Orders the files of each rotated log, at the place of its first.
    pub(super) fn sort<T>(self, files: &mut [T], name: fn(&T) -> Cow<'_, str>) {
        if matches!(self, Self::AsNamed) {
            return;
        }
        let names = Vec::from_iter(files.iter().map(|file| name(file).into_owned()));
        let unpacked = HashSet::from_iter(names.iter().map(|name| without_packing(name)));
        let is_log = |log: &str| {
            let file_name = log.rsplit('/').next().unwrap_or(log);
            matches!(self, Self::AllOldestFirst)
                || unpacked.contains(log)
                || file_name.ends_with("log")
        };
        let (mut places, mut keys) = (HashMap::default(), HashMap::default());
        for (at, name) in names.iter().enumerate() {
            let rotated = rotated(name).filter(|(log, _)| is_log(log));
            let (log, age) = rotated.unwrap_or((without_packing(name), Age::Current));
            keys.insert(&**name, (*places.entry(log).or_insert(at), age));
        }
        files.sort_by_cached_key(|file| &keys[&*name(file)]);
    }
}

/// The log that a file such as `syslog.2.gz` or `syslog-20260102` was.
fn rotated(name: &str) -> Option<(&str, Age)> {
    let name = without_packing(name);
    let suffix = SUFFIX.captures(name)?;
    let age = match suffix.get(1) {
        Some(number) => Age::Numbered(Reverse(number.as_str().parse().ok()?)),
        None => Age::Dated(suffix[2].into()),
    };
    Some((name.strip_suffix(&suffix[0])?, age))
}

fn without_packing(name: &str) -> &str {
    name.rsplit_once('.').filter(|(_, it)| COMPRESSED.contains(it)).map_or(name, |(stem, _)| stem)
}

/// Tells of `access.log.1` beside `access.log.1.gz`, which a compression leaves if it is cut short or keeps its input.
pub(super) fn packed_copy(names: &[impl AsRef<str>]) -> Option<String> {
    let all = HashSet::from_iter(names.iter().map(AsRef::as_ref));
    let mut pairs = names.iter().map(|name| (name.as_ref(), without_packing(name.as_ref())));
    let (name, plain) = pairs.find(|(name, plain)| name != plain && all.contains(plain))?;
    Some(format!("{name} may be a copy of {plain}, whose rows then count twice"))
}

pub(super) fn require_no_packed_copy(names: &[impl AsRef<str>]) -> anyhow::Result<()> {
    packed_copy(names).map_or(Ok(()), |doubt| anyhow::bail!("{doubt}: name the files that count"))
}
