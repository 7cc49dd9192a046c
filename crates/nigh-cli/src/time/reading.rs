//! Reads the times of one column.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use nigh_arrow::{Zone, local_time, shown_at};

use super::epoch::{self, Resolution};
use super::passes::Passes;
use super::years::Years;
use super::{Period, Refusal};
use crate::message::quoted;
use nigh_arrow::spellings::{self, NAMES_OF_UTC, is_zone, split_zone};

pub(crate) fn format(text: &str) -> Result<String, &'static str> {
    let format = (text.contains('%') || Resolution::named(text).is_some()).then(|| text.to_owned());
    format.ok_or("expected s, ms, us or ns, or a pattern such as '%d/%m/%Y %H:%M'")
}

/// What the rows so far have settled.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Context {
    unit: Option<Resolution>,
    passes: Passes,
    years: Years,
}

impl Context {
    /// Each file may count in another unit.
    pub(crate) fn start_file(&mut self) {
        self.unit = None;
        self.years.start_file();
    }

    /// Refuses what the last rows have left in doubt.
    pub(crate) fn finish(self) -> anyhow::Result<()> {
        self.passes.finish().map_err(|refusal| anyhow::Error::msg(refusal.cause))
    }
}

/// A time as it is written.
struct Written {
    shown: DateTime,
    offset: Option<Offset>,
    zone: Option<Zone>,
}

pub(crate) struct Times<'a> {
    format: Option<&'a str>,
    zone: &'a Zone,
    /// That of the first time that has none.
    pub(crate) year: Option<i16>,
    /// Two instants in the same one need not be told apart.
    pub(crate) bucket: Option<Period>,
    pub(crate) context: Context,
    /// Neighbouring rows often have the same time, and nearly always the same spelling.
    last: Option<(&'a [u8], i64)>,
    spelling: usize,
}

impl<'a> Times<'a> {
    pub(crate) fn new(format: Option<&'a str>, zone: &'a Zone) -> Self {
        let (year, bucket, context, last, spelling) = Default::default();
        Self { format, zone, year, bucket, context, last, spelling }
    }

    #[inline]
    pub(crate) fn read(&mut self, text: &'a [u8]) -> Result<i64, Refusal> {
        if let Some((_, time)) = self.last.filter(|(last, _)| *last == text) {
            return Ok(time);
        }
        let bare = text.trim_ascii();
        let bare = bare.strip_prefix(b"[").map_or(bare, |it| it.strip_suffix(b"]").unwrap_or(it));
        let time = match (self.format, self.format.and_then(Resolution::named)) {
            (None, _) => self.recognize(bare),
            (_, Some(unit)) => (unit.read(bare).filter(|time| shown_at(*time).is_ok()))
                .ok_or_else(|| "is not a time in that unit".into()),
            (Some(pattern), None) => self.by_pattern(pattern, [text.trim_ascii(), bare]),
        };
        let named = |it: Refusal| {
            let joint = if it.cause.starts_with("the ") { ": " } else { " " };
            Refusal { cause: format!("{}{joint}{}", quoted(text), it.cause), ..it }
        };
        Ok(self.last.insert((text, time.map_err(named)?)).1)
    }

    /// The time at which the zone's clocks showed what UTC's showed at `local`.
    pub(crate) fn of_local(&mut self, local: i64) -> Result<i64, Refusal> {
        self.in_zone(local, self.zone)
    }

    fn in_zone(&mut self, local: i64, zone: &Zone) -> Result<i64, Refusal> {
        let instants @ [first, second] = zone.instants(local)?;
        let start = |time| self.bucket.and_then(|bucket| bucket.start(time, self.zone).ok());
        let is_either_right =
            first != second && start(first).is_some() && start(first) == start(second);
        if zone.is_fixed() || is_either_right {
            return Ok(first);
        }
        self.context.passes.pick(local, instants)
    }

    /// `name` is the abbreviation of a zone, which has followed the time.
    fn instant(&mut self, time: Written, name: Option<&[u8]>) -> Result<i64, Refusal> {
        let (local, zone) = (local_time(time.shown), time.zone.as_ref().unwrap_or(self.zone));
        match (time.offset, name) {
            (Some(offset), _) => Ok(local - 1000 * i64::from(offset.seconds())),
            (None, None) => self.in_zone(local, zone),
            (None, Some(name)) if NAMES_OF_UTC.iter().any(|it| it.as_bytes() == name) => Ok(local),
            (None, Some(name)) => {
                let named = zone.instants(local)?.into_iter().find(|it| zone.was_called(name, *it));
                let complaint =
                    "is in another zone than --timezone: name its own, such as Europe/Berlin";
                named.ok_or_else(|| Refusal::of_column(complaint.into()))
            }
        }
    }

    /// jiff does not read `%Z`, since an abbreviation alone names no zone.
    fn by_pattern(&mut self, pattern: &str, texts: [&[u8]; 2]) -> Result<i64, Refusal> {
        let Some((before, after)) = pattern.split_once(" %Z") else {
            return self.by_plain_pattern(pattern, texts, None);
        };
        let [(text, _), (bare, name)] = texts.map(split_zone);
        let name = name.ok_or("has no known abbreviation of a zone for %Z")?;
        self.by_plain_pattern(&[before, after].concat(), [&text, &bare], Some(name))
    }

    fn by_plain_pattern(
        &mut self,
        pattern: &str,
        [text, bare]: [&[u8]; 2],
        abbreviation: Option<&[u8]>,
    ) -> Result<i64, Refusal> {
        let misfit = |error| format!("does not fit --time-format ({error})");
        let parsed = strtime::parse(pattern, text).or_else(|_| strtime::parse(pattern, bare));
        let parsed = parsed.map_err(misfit)?;
        if let Some(time) = parsed.timestamp() {
            let fraction = parsed.subsec_nanosecond().unwrap_or(0) / 1_000_000;
            return Ok(time.as_millisecond() + i64::from(fraction));
        }
        let shown = match (parsed.to_datetime(), parsed.year(), parsed.day()) {
            (Err(_), None, Some(_)) if parsed.month().is_some() => self.dated(&parsed)?,
            (shown, ..) => shown.map_err(misfit)?,
        };
        require_whole_year(pattern, bare, shown)?;
        let zone = parsed.iana_time_zone().map(str::parse).transpose();
        let zone = zone.map_err(|_| "names a zone that is not known")?;
        // A pattern may spell out the zone, as in `%H:%M:%SZ`.
        let before = pattern.trim_end_matches(|c: char| c.is_ascii_uppercase());
        let name = &pattern.as_bytes()
            [before.len() + usize::from(before.ends_with('%') && before != pattern)..];
        self.instant(
            Written { shown, offset: parsed.offset(), zone },
            abbreviation.or(Some(name).filter(|it| is_zone(it))),
        )
    }

    fn dated(&mut self, parsed: &BrokenDownTime) -> Result<DateTime, Refusal> {
        let complaint =
            || Refusal::of_column("has no year: pass --year, with that of the first row".into());
        let (year, time) = (self.year.ok_or_else(complaint)?, parsed.to_time()?);
        let in_year = |year| {
            Some(
                jiff::civil::Date::new(year, parsed.month()?, parsed.day()?)
                    .ok()?
                    .to_datetime(time),
            )
        };
        self.context.years.date(in_year, year)
    }

    fn recognize(&mut self, text: &[u8]) -> Result<i64, Refusal> {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if digits > 0 && fast_float2::parse::<f64, _>(text).is_ok() {
            return epoch::read(text, &mut self.context.unit);
        }
        if let Some(time) = rfc_3339(text) {
            return self.instant(time, None);
        }
        let (bare, name) = split_zone(text);
        let bare = &*bare;
        if let Some(time) = name.and_then(|_| rfc_3339(bare)).or_else(|| self.by_spelling(bare)) {
            return self.instant(time, name);
        }
        if let Ok(parsed) = strtime::parse(spellings::SYSLOG, bare) {
            let shown = self.dated(&parsed)?;
            return self.instant(Written { shown, offset: None, zone: None }, name);
        }
        Err(match text.get(digits) {
            Some(b'/' | b'-' | b'.') if matches!(digits, 1 | 2) => {
                "may have the day or the month first: pass --time-format, such as '%d/%m/%Y %H:%M' \
                 or '%m/%d/%Y'"
            }
            _ => "is not a time that nigh knows: pass --time-format, such as '%Y-%m-%d %H:%M'",
        }
        .into())
    }

    fn by_spelling(&mut self, text: &[u8]) -> Option<Written> {
        // A year of two digits could as well be the day.
        text.windows(4).find(|part| part.iter().all(u8::is_ascii_digit))?;
        [self.spelling].into_iter().chain(0..spellings::WITH_YEAR.len()).find_map(|spelling| {
            let parsed = strtime::parse(&spellings::WITH_YEAR[spelling], text).ok()?;
            let shown = parsed.to_datetime().ok().filter(|shown| shown.year() >= 1000)?;
            self.spelling = spelling;
            Some(Written { shown, offset: parsed.offset(), zone: None })
        })
    }
}

/// Leading zeros are optional, so `%Y` would read `10/25/26` in the year 26, and `2026115` is two dates.
fn require_whole_year(pattern: &str, text: &[u8], shown: DateTime) -> Result<(), Refusal> {
    let spells = |year| memchr::memmem::find(text, format!("{year:04}").as_bytes()).is_some();
    let is_cut = shown.year() < 1000 && !spells(shown.year());
    let is_short = text.iter().all(u8::is_ascii_digit)
        && strtime::format(pattern, shown).is_ok_and(|whole| whole.len() > text.len());
    if is_cut || is_short && pattern.contains("%Y") {
        let complaint = "has too few digits for --time-format: a year of two digits is %y";
        return Err(Refusal::of_column(complaint.into()));
    }
    Ok(())
}

fn rfc_3339(text: &[u8]) -> Option<Written> {
    let pieces = Pieces::parse(text).ok()?;
    let shown = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    let offset = pieces.to_numeric_offset();
    let zone = if offset.is_some() { None } else { pieces.to_time_zone().ok()?.map(Zone::from) };
    Some(Written { shown, offset, zone })
}
