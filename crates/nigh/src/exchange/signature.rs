//! Tells from their first four bytes what other systems' sketches are, so that an error can name them.
//!
//! ```text
//! DataSketches        words of preamble u8 | serial version u8 | family u8
//! reference t-digest  0 0 0 | 1 for doubles, or 2 for floats
//! postgresql-hll      1 u4, form u4 | register bits - 1 u3, precision u5 | 0 u1, sparse u1, cutoff u6
//! ```

use std::fmt;

use crate::Error;

/// What a DataSketches image holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Theta,
    Hll,
    FrequentItems,
    Kll,
    TDigest,
    /// One that nigh does not read, by its name.
    Other(&'static str),
}

impl Family {
    pub(crate) fn of(start: &[u8]) -> Option<Self> {
        // Theta and the samplers keep a growth factor in the top bits of the first byte.
        let family = match *start {
            [0, 0, 0, 1 | 2, ..] => return Some(Self::TDigest),
            [words, 1..=8, family, ..] if (1..=10).contains(&(words & 63)) => family,
            _ => return None,
        };
        Some(match family {
            1..=4 => Self::Theta,
            5 => Self::Other("Theta intersection"),
            6 => Self::Other("Theta A-not-B"),
            7 => Self::Hll,
            8 => Self::Other("classic Quantiles"),
            9 => Self::Other("Tuple"),
            10 => Self::FrequentItems,
            11 => Self::Other("Reservoir"),
            12 => Self::Other("Reservoir union"),
            13 => Self::Other("VarOpt"),
            14 => Self::Other("VarOpt union"),
            15 => Self::Kll,
            16 => Self::Other("CPC"),
            17 => Self::Other("REQ"),
            18 => Self::Other("Count-Min"),
            19 => Self::Other("EBPPS or Density"),
            20 => Self::TDigest,
            21 => Self::Other("Bloom filter"),
            _ => return None,
        })
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Theta => "Theta",
            Self::Hll => "HLL",
            Self::FrequentItems => "frequent items",
            Self::Kll => "KLL",
            Self::TDigest => "t-digest",
            Self::Other(name) => name,
        };
        write!(f, "DataSketches {name} image")
    }
}

enum Origin {
    Nigh,
    DataSketches(Family),
    PostgresqlHll,
}

impl Origin {
    fn of(start: &[u8]) -> Option<Self> {
        match *start {
            [b'N', b'I', b'G', b'H', ..] => Some(Self::Nigh),
            [0x11..=0x14, sizes, cutoff @ 0..128, ..]
                if sizes & 31 >= 4 && matches!(cutoff & 63, 0..=31 | 63) =>
            {
                Some(Self::PostgresqlHll)
            }
            _ => Family::of(start).map(Self::DataSketches),
        }
    }

    fn is_readable(&self) -> bool {
        !matches!(self, Self::PostgresqlHll | Self::DataSketches(Family::Other(_)))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nigh => f.write_str("a nigh sketch file"),
            Self::DataSketches(family) => write!(f, "a {family}"),
            Self::PostgresqlHll => f.write_str("a postgresql-hll value"),
        }
    }
}

/// The error for bytes that do not begin as a sketch file does.
#[cold]
pub(crate) fn not_a_sketch(start: &[u8]) -> Error {
    const WAY_OUT: &str = "import it with from_datasketches, FORMAT DATASKETCHES or nigh convert";
    refusal("not a nigh sketch", start, WAY_OUT)
}

/// The error for bytes that are no image of a family that nigh reads.
#[cold]
pub(crate) fn not_an_image(start: &[u8]) -> Error {
    match Family::of(start) {
        Some(family) => Error::new(
            crate::ErrorKind::Mismatch,
            format!(
                "nigh cannot read a {family}: it reads HLL, Theta, KLL, t-digest and frequent items"
            ),
        ),
        None => refusal("not a DataSketches image", start, "read it as one"),
    }
}

fn refusal(complaint: &'static str, start: &[u8], way_out: &str) -> Error {
    let (what, is_readable, advice) = match (Origin::of(start), encoded(start)) {
        (Some(origin), _) => (format!("but {origin}"), origin.is_readable(), way_out),
        (None, Some((origin, text))) => (
            format!("but {text} text of {origin}"),
            origin.is_readable(),
            "decode it to bytes first",
        ),
        (None, None) => return Error::corrupt(complaint),
    };
    Error::corrupt(match is_readable {
        true => format!("{complaint}, {what}: {advice}"),
        false => format!("{complaint}, {what}, which nigh cannot read"),
    })
}

/// What the text that a warehouse exports stands for, and its encoding.
fn encoded(start: &[u8]) -> Option<(Origin, &'static str)> {
    let text = start.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(start).trim_ascii_start();
    let text = text.strip_prefix(b"\"").unwrap_or(text);
    let prefixes: [&[u8]; 3] = [br"\x", br"\\x", b"0x"];
    let digits = prefixes.iter().find_map(|it| text.strip_prefix(*it)).unwrap_or(text);
    let hex = || origin_of(digits, 4, |digit| char::from(digit).to_digit(16));
    let base64 = || {
        const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        origin_of(text, 6, |digit| (0..).zip(DIGITS).find(|it| *it.1 == digit).map(|it| it.0))
    };
    hex().map(|it| (it, "hex")).or_else(|| base64().map(|it| (it, "base64")))
}

/// By as many of the first four bytes as the digits give.
fn origin_of(text: &[u8], bits: usize, value: impl Fn(u8) -> Option<u32>) -> Option<Origin> {
    let digits = text.iter().take(32_usize.div_ceil(bits)).map_while(|digit| value(*digit));
    let (word, len) =
        digits.fold((0, 0), |(word, len), digit| (word << bits | u64::from(digit), len + bits));
    Origin::of(&word.checked_shl(64 - len as u32)?.to_be_bytes()[..len / 8])
}
