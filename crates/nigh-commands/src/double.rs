//! Prints doubles in Redis's notation.

/// The shortest digits that read back as `value`, in plain notation when the exponent is small.
pub fn format(value: f64) -> String {
    if value.is_nan() {
        return "nan".into();
    }
    if value.is_infinite() || value == 0.0 {
        return value.to_string();
    }
    if value.fract() == 0.0 && value.abs() <= (1u64 << 62) as f64 {
        return (value as i64).to_string();
    }
    let scientific = format!("{value:e}");
    let (mantissa, leading) = scientific.split_once('e').expect("the notation has an exponent");
    let leading: i32 = leading.parse().expect("an exponent is an integer");
    let last = leading + 1 - mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
    if (-6..=7).contains(&last) || (last < 0 && leading.abs() <= 3) {
        return value.to_string();
    }
    format!("{mantissa}e{leading:+}")
}

/// A number from 0 to 1, as C's `%g` prints it: to six digits, and with an exponent below 0.0001.
pub(crate) fn format_rate(rate: f64) -> String {
    let scientific = format!("{rate:.5e}");
    let (mantissa, exponent) = scientific.split_once('e').expect("the notation has an exponent");
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent.parse::<i32>().expect("an exponent is an integer") {
        exponent @ ..-4 => format!("{}e-{:02}", trimmed(mantissa), -exponent),
        exponent => trimmed(&format!("{rate:.*}", (5 - exponent) as usize)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rates_follow_c() {
        let printed = [0.0, 0.9999999, 0.123456789, 0.00009999999, 0.00005, 1.5e-120];
        assert_eq!(
            printed.map(super::format_rate),
            ["0", "1", "0.123457", "0.0001", "5e-05", "1.5e-120"]
        );
    }

    #[test]
    fn follows_redis() {
        let cases = ["nan", "inf", "-inf", "0", "-0", "-12", "2.5", "0.000001", "1.5e-7", "1e+21"];
        for text in
            cases.into_iter().chain(["0.0012345678", "1.23451234567e+4", "4611686018427387904"])
        {
            assert_eq!(super::format(text.parse().unwrap()), text);
        }
    }
}
