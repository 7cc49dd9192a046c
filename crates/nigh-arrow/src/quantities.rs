//! Numbers that are written with a unit or a currency.

/// The name of each unit, and its multiple of the smallest.
pub type Units = &'static [(&'static str, f64)];

/// In nanoseconds.
pub const DURATIONS: Units = &[
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("μs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("sec", 1e9),
    ("m", 60e9),
    ("min", 60e9),
    ("h", 3600e9),
    ("d", 86_400e9),
];
/// In bytes.
pub const SIZES: Units = &[
    ("B", 1.0),
    ("bytes", 1.0),
    ("kB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("TB", 1e12),
    ("KiB", (1u64 << 10) as f64),
    ("MiB", (1u64 << 20) as f64),
    ("GiB", (1u64 << 30) as f64),
    ("TiB", (1u64 << 40) as f64),
];

const SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '%'];

/// That of the unit of this name, in any letter case.
pub fn factor(family: Units, name: &str) -> Option<f64> {
    // It may be months, or mega.
    if name == "M" {
        return None;
    }
    family.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, factor)| *factor)
}

/// The amount in a text such as `$1,200.50`, `12 %` or `1,5s`, with durations in seconds and sizes in bytes.
///
/// It guesses at commas, so it must never be shown. It serves to compare two columns, where a wrong guess
/// is made for both and so cannot set like columns apart.
pub(crate) fn amount(cell: &[u8]) -> Option<f64> {
    const LONGEST: usize = 32;
    let text = str::from_utf8(cell).ok().filter(|text| text.len() <= LONGEST)?.trim();
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let text = text.trim_matches(SIGNS);
    let digits = text.trim_end_matches(char::is_alphabetic);
    let is_separator = |c: char| c.is_whitespace() || c == '\'';
    if !digits.chars().all(|c| c.is_ascii_digit() || ".,-".contains(c) || is_separator(c)) {
        return None;
    }
    let scale = match &text[digits.len()..] {
        "" => 1.0,
        unit => factor(DURATIONS, unit).map(|it| it / 1e9).or_else(|| factor(SIZES, unit))?,
    };
    let digits = digits.replace(is_separator, "");
    let plain = match digits.rsplit_once(',') {
        Some((whole, part)) if part.len() != 3 && !part.contains('.') => {
            format!("{}.{part}", whole.replace('.', ""))
        }
        _ => digits.replace(',', ""),
    };
    plain.parse::<f64>().ok().map(|number| sign * number * scale)
}
